-- A number above all earlier ones of the sequence, even if that was turned back, since it keeps
-- up with the clock's microseconds.
CREATE FUNCTION outbox._next_ascending(sequence regclass) RETURNS bigint LANGUAGE sql AS $$
SELECT setval(sequence,
              greatest(nextval(sequence), (date_part('epoch', clock_timestamp()) * 1e6)::bigint))
$$;
