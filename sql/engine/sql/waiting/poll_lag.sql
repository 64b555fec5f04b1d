-- A poll is not recorded again until the last record is this old.
CREATE FUNCTION outbox._poll_lag() RETURNS interval LANGUAGE sql IMMUTABLE AS $$
SELECT interval '3 seconds'
$$;
