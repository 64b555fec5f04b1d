-- Whether an entry is delivered in order with the other entries of its key. An entry without a key,
-- or with a not_before, is unordered.
CREATE FUNCTION outbox._is_ordered(key text, not_before timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
SELECT key IS NOT NULL AND not_before IS NULL
$$;
