CREATE FUNCTION outbox._is_out_of_attempts(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT s.attempts >= d.block_after_attempts
            FROM outbox._state s JOIN outbox._settings d ON d.id = s.destination_id
            WHERE s.id = entry_id);
END $$;
COMMENT ON FUNCTION outbox._is_out_of_attempts IS 'Private. Whether block_after_attempts is reached.';

CREATE FUNCTION outbox._retry_later(entry_id bigint, delay interval, tries int)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- The jitter only shortens, so that retry_delay_max is a true cap.
    UPDATE outbox._state s SET next_attempt_at = outbox._from_now(coalesce(delay, make_interval(secs =>
        least(extract(epoch FROM d.retry_delay) * 2 ^ least(tries - 1, 60),
              extract(epoch FROM d.retry_delay_max))
        * (1 - 0.15 * random()))))
    FROM outbox._settings d WHERE s.id = entry_id AND d.id = s.destination_id;
END $$;
COMMENT ON FUNCTION outbox._retry_later IS 'Private. Sets the next attempt: after the delay, or with back-off.';

CREATE FUNCTION outbox._free_keys(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM outbox._held_key WHERE entry_id = ANY (entry_ids);
    DELETE FROM outbox._held_sequence WHERE entry_id = ANY (entry_ids);
END $$;
COMMENT ON FUNCTION outbox._free_keys IS 'Private. Frees the idempotency keys and sequence numbers of entries.';

-- The caller shares the policy lock.
CREATE FUNCTION outbox._mark_blocked(entry_id bigint, cause text, reason text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    holding boolean;
BEGIN
    UPDATE outbox._state s
    SET status = 'blocked', blocked_at = clock_timestamp(), blocked_cause = cause, next_attempt_at = NULL,
        last_failure = outbox._one_line(reason), unreported = true, holds = d.on_blocked = 'hold' AND s.lane >= 0
    FROM outbox._settings d WHERE s.id = entry_id AND d.id = s.destination_id
    RETURNING s.holds INTO holding;
    PERFORM outbox._free_keys(ARRAY[entry_id]);
    RETURN holding;
END $$;
COMMENT ON FUNCTION outbox._mark_blocked IS 'Private. Returns whether the entry must be parked to hold its key.';

-- Records that a worker has failed, postponed or blocked an entry. Returns what becomes of it:
-- 'open', or for a blocked entry 'hold' or 'pass'. Without may_block, a limit counts next time.
CREATE FUNCTION outbox._record_setback(
    for_destination int, entry_id bigint, entry_lane bigint,
    outcome text, reason text, delay interval, may_block boolean
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    state outbox._state;
    waited interval;
    cause text;
BEGIN
    INSERT INTO outbox._state AS s (id, lane, destination_id, attempts, last_failure)
    VALUES (entry_id, entry_lane, for_destination, (outcome <> 'postpone')::int, outbox._one_line(reason))
    ON CONFLICT (id) DO UPDATE
    SET attempts = s.attempts + excluded.attempts, expiries = 0, last_failure = excluded.last_failure
    RETURNING * INTO state;
    waited := clock_timestamp() - state.first_postponed_at;

    IF outcome = 'block' THEN
        cause := 'permanent';
    ELSIF outcome = 'fail' THEN
        cause := CASE WHEN may_block AND outbox._is_out_of_attempts(entry_id) THEN 'attempts' END;
    ELSIF may_block AND waited > (SELECT wait_at_most FROM outbox._settings WHERE id = for_destination) THEN
        cause := 'waited';
        reason := format('waited %s; the last answer: %s', to_char(
            make_interval(secs => extract(epoch FROM waited)), 'FMHH24 "h" FMMI "min" FMSS "s"'), reason);
    END IF;

    IF cause IS NOT NULL THEN
        RETURN CASE WHEN outbox._mark_blocked(entry_id, cause, reason) THEN 'hold' ELSE 'pass' END;
    ELSIF outcome = 'fail' THEN
        PERFORM outbox._retry_later(entry_id, delay, state.attempts);
    ELSE
        UPDATE outbox._state
        SET postponements = postponements + 1,
            first_postponed_at = coalesce(first_postponed_at, clock_timestamp())
        WHERE id = entry_id;
        PERFORM outbox._retry_later(entry_id, delay, state.postponements + 1);
    END IF;
    RETURN 'open';
END $$;
COMMENT ON FUNCTION outbox._record_setback IS 'Private. A worker''s bad news about one entry.';

-- Records that entries come back at no cost. The row also marks each as tried.
CREATE FUNCTION outbox._record_deferral(held outbox._lease, named bigint[], reason text, delay interval)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    line text := outbox._one_line(reason);
    due timestamptz := CASE WHEN line IS NOT NULL OR delay > '0' THEN outbox._from_now(delay) END;
BEGIN
    INSERT INTO outbox._state AS s (id, lane, destination_id, next_attempt_at, last_failure)
    SELECT id, lane, held.destination_id, due, line
    FROM unnest(held.ids, held.lanes) AS entry (id, lane) WHERE id IN (SELECT unnest(named))
    ON CONFLICT (id) DO UPDATE
    SET next_attempt_at = coalesce(due, s.next_attempt_at), last_failure = coalesce(line, s.last_failure);
END $$;
COMMENT ON FUNCTION outbox._record_deferral IS 'Private. A worker''s deferral of some entries.';

-- What fail, postpone and block share. Returns the new status, or NULL if the lease lacks the entry.
CREATE FUNCTION outbox._set_back(lease_id uuid, id bigint, outcome text, reason text, delay interval)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    held outbox._lease := outbox._lock_keys_and_lease(lease_id, ARRAY[id], may_block => true);
    lane bigint := held.lanes[array_position(held.ids, id)];
    fate text;
BEGIN
    PERFORM outbox._require('id', id), outbox._require('reason', reason),
            outbox._check_range('delay', delay, '0', '100 years');
    IF lane IS NULL THEN
        RETURN NULL;
    END IF;
    fate := outbox._record_setback(held.destination_id, id, lane, outcome, reason, delay, true);
    IF fate = 'pass' THEN
        PERFORM outbox._leave(held, ARRAY[id]);
    ELSE
        PERFORM outbox._hand_back(held, ARRAY[id]);
    END IF;
    RETURN CASE fate WHEN 'open' THEN 'open' ELSE 'blocked' END;
END $$;
COMMENT ON FUNCTION outbox._set_back IS 'Private. Settles one entry that was not delivered.';
