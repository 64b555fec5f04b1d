-- Whether an entry takes part in its key's order.
CREATE FUNCTION outbox._is_ordered(key text, not_before timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
SELECT key IS NOT NULL AND not_before IS NULL
$$;
