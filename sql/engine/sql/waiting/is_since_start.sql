-- Whether that was since the server started.
-- A start in the future had a wrong clock, and tells nothing.
CREATE FUNCTION outbox._is_since_start(at timestamptz) RETURNS boolean LANGUAGE sql AS $$
SELECT pg_postmaster_start_time() NOT BETWEEN at AND clock_timestamp()
$$;
