CREATE FUNCTION outbox._longest_lease() RETURNS interval LANGUAGE sql IMMUTABLE AS $$
SELECT interval '1 hour'
$$;
