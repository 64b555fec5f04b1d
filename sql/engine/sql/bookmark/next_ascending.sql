-- A number above all earlier ones of the sequence, even if that was turned back, since it keeps
-- up with the clock's microseconds.
CREATE FUNCTION outbox._next_ascending(sequence regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint := nextval(sequence);
    micros bigint := date_part('epoch', clock_timestamp()) * 1e6;
BEGIN
    RETURN CASE WHEN micros > drawn THEN setval(sequence, micros) ELSE drawn END;
END $$;
