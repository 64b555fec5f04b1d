-- The caller shares the policy lock.
CREATE FUNCTION outbox._mark_blocked(entry_id bigint, cause text, reason text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    holding boolean;
BEGIN
    UPDATE outbox._state s
    SET status = 'blocked', blocked_at = clock_timestamp(), blocked_cause = cause,
        next_attempt_at = NULL, last_failure = outbox._one_line(reason), unreported = true,
        holds = d.on_blocked = 'hold' AND s.lane >= 0
    FROM outbox._settings d WHERE s.id = entry_id AND d.id = s.destination_id
    RETURNING s.holds INTO holding;
    PERFORM outbox._free_keys(ARRAY[entry_id]);
    RETURN holding;
END $$;
