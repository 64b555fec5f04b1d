-- Even if all of its numbers are huge, such a jsonb prints as less than 30 MB.
CREATE FUNCTION outbox._is_small(value jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
SELECT pg_column_size(value) <= 2048 AND pg_column_compression(value) IS NULL
$$;
