-- When a takeover, or a scan that finds nothing, gives up and keeps its progress. Without it, work
-- too long for statement_timeout would be rolled back and started over for ever.
CREATE FUNCTION outbox._scan_deadline(timeout interval) RETURNS timestamptz LANGUAGE sql AS $$
SELECT clock_timestamp() + least(
    '5 seconds', timeout / 3, nullif(current_setting('statement_timeout')::interval, '0') / 3)
$$;
