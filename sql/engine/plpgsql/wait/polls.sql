-- A worker's poll is not written to _poll until the destination's last record there is this old.
CREATE FUNCTION outbox._poll_lag() RETURNS interval LANGUAGE sql IMMUTABLE AS $$
SELECT interval '3 seconds'
$$;

-- Whether the time "at" is after the server's start. A start time in the future was taken from a
-- wrong clock and tells nothing, so the result is then true.
CREATE FUNCTION outbox._is_since_start(at timestamptz) RETURNS boolean LANGUAGE sql AS $$
SELECT pg_postmaster_start_time() NOT BETWEEN at AND clock_timestamp()
$$;
