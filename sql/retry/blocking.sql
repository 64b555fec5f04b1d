-- Whether a blocked entry in this lane makes the later entries of its key wait.
CREATE FUNCTION outbox._would_hold(for_destination int, entry_lane bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN entry_lane >= 0
       AND (SELECT on_blocked FROM outbox._settings WHERE id = for_destination) = 'hold';
END $$;

-- Marks an entry as blocked, and frees its idempotency key and sequence number. The entry must have
-- a row in _state. The caller must hold the policy lock in shared mode, or leave an intent. Returns
-- true if the entry holds its key under on_blocked => 'hold'; it must then be parked.
CREATE FUNCTION outbox._mark_blocked(entry_id bigint, cause text, reason text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    holding boolean;
BEGIN
    UPDATE outbox._state s
    SET status = 'blocked', blocked_at = clock_timestamp(), blocked_cause = cause,
        next_attempt_at = NULL, last_failure = outbox._one_line(reason), unreported = true,
        holds = outbox._would_hold(s.destination_id, s.lane)
    WHERE s.id = entry_id
    RETURNING s.holds INTO holding;
    PERFORM outbox._free_keys(ARRAY[entry_id]);
    RETURN holding;
END $$;

-- Locks the _state rows of the given entries that are blocked, and returns their ids.
CREATE FUNCTION outbox._lock_blocked(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM outbox._state
                 WHERE id = ANY (entry_ids) AND status = 'blocked' ORDER BY id FOR UPDATE);
END $$;

-- Unparks blocked entries that hold their keys, so that the later entries of those keys can be
-- delivered. The caller must have locked the entries with _lock_blocked.
CREATE FUNCTION outbox._stop_holding(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- A refused copy waits in _ready until a claim has parked it.
    PERFORM outbox._remove_from_ready(destination_id, array_agg(id)),
            outbox._unpark(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (entry_ids) AND holds
    GROUP BY destination_id ORDER BY destination_id;
    UPDATE outbox._state SET holds = false WHERE id = ANY (entry_ids) AND holds;
END $$;
