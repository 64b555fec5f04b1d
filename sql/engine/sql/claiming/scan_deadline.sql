-- When a claim that finds nothing gives up, keeping its progress. Without it, a backlog too long to
-- pass within statement_timeout would be rolled back and started over for ever.
CREATE FUNCTION outbox._scan_deadline(timeout interval) RETURNS timestamptz LANGUAGE sql AS $$
SELECT clock_timestamp() + least(
    '5 seconds', timeout / 3, nullif(current_setting('statement_timeout')::interval, '0') / 3)
$$;
