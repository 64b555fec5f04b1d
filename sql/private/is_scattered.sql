-- Whether so many kinds among so few entries are rather one failure that echoes its input.
CREATE FUNCTION outbox._is_scattered(kinds bigint, entries numeric) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
SELECT kinds > 50 OR (kinds > 10 AND entries < 3 * kinds)
$$;
