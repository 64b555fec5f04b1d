-- A poll is not recorded again until the last record is this old.
CREATE FUNCTION outbox._poll_lag() RETURNS interval LANGUAGE sql IMMUTABLE AS $$
SELECT interval '3 seconds'
$$;

-- Whether that was since the server started.
-- A start in the future had a wrong clock, and tells nothing.
CREATE FUNCTION outbox._is_since_start(at timestamptz) RETURNS boolean LANGUAGE sql AS $$
SELECT pg_postmaster_start_time() NOT BETWEEN at AND clock_timestamp()
$$;
