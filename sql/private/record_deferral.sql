-- Records that entries come back at no cost. The row also marks each as tried.
CREATE FUNCTION outbox._record_deferral(
    lease outbox._lease, named bigint[], reason text, delay interval
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    line text := outbox._one_line(reason);
    due timestamptz := CASE WHEN line IS NOT NULL OR outbox._duration(delay) > '0'
                            THEN outbox._from_now(delay) END;
BEGIN
    INSERT INTO outbox._state AS s (id, lane, destination_id, next_attempt_at, last_failure)
    SELECT id, lane, lease.destination_id, due, line
    FROM unnest(lease.ids, lease.lanes) AS entry (id, lane) WHERE id IN (SELECT unnest(named))
    ON CONFLICT (id) DO UPDATE
    SET next_attempt_at = coalesce(due, s.next_attempt_at), scheduled_at = excluded.scheduled_at,
        last_failure = coalesce(line, s.last_failure);
END $$;
