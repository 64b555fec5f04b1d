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

-- Locks and returns those of the entries that are blocked.
CREATE FUNCTION outbox._lock_blocked(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM outbox._state
                 WHERE id = ANY (entry_ids) AND status = 'blocked' ORDER BY id FOR UPDATE);
END $$;

-- Stops blocked entries, which the caller has locked, from holding their keys.
CREATE FUNCTION outbox._stop_holding(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._unpark(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (entry_ids) AND holds GROUP BY destination_id;
    UPDATE outbox._state SET holds = false WHERE id = ANY (entry_ids) AND holds;
END $$;
