-- Whether the entry has reached its destination's block_after_attempts.
CREATE FUNCTION outbox._is_out_of_attempts(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT s.attempts >= d.block_after_attempts
            FROM outbox._state s JOIN outbox._settings d ON d.id = s.destination_id
            WHERE s.id = entry_id);
END $$;

-- Sets the time of an entry's next attempt: after the given delay, or with exponential back-off if
-- the delay is NULL.
CREATE FUNCTION outbox._retry_later(entry_id bigint, delay interval, tries int)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Jitter only shortens the back-off, so that retry_delay_max is a true cap.
    UPDATE outbox._state s
    SET next_attempt_at = outbox._from_now(coalesce(delay, make_interval(secs =>
        least(extract(epoch FROM d.retry_delay) * 2 ^ least(tries - 1, 60),
              extract(epoch FROM d.retry_delay_max))
        * (1 - 0.15 * random())))),
        scheduled_at = clock_timestamp()
    FROM outbox._settings d WHERE s.id = entry_id AND d.id = s.destination_id;
END $$;

-- Records in _state that a worker has failed, postponed or blocked an entry. The result tells the
-- caller what to do with the entry:
--
-- - 'open': the entry is not blocked, and must be handed back.
-- - 'hold': the entry is blocked and holds its key, so it must be handed back too.
-- - 'pass': the entry is blocked, and must leave the queue.
--
-- may_block says that the caller holds the policy lock. Without it, an entry that has reached
-- block_after_attempts or wait_at_most stays open, and a later nack blocks it.
CREATE FUNCTION outbox._record_nack(
    for_destination int, entry_id bigint, entry_lane bigint,
    outcome text, reason text, delay interval, may_block boolean
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    state outbox._state;
    waited interval;
    cause text;
BEGIN
    INSERT INTO outbox._state AS s (id, lane, destination_id, attempts, last_failure)
    VALUES (entry_id, entry_lane, for_destination, (outcome <> 'postpone')::int,
            outbox._one_line(reason))
    ON CONFLICT (id) DO UPDATE
    SET attempts = s.attempts + excluded.attempts, expiries = 0, max_batch = NULL,
        unanswered = false, last_failure = excluded.last_failure
    RETURNING * INTO state;
    waited := clock_timestamp() - state.first_postponed_at;

    IF outcome = 'block' THEN
        cause := 'permanent';
    ELSIF outcome = 'fail' THEN
        cause := CASE WHEN may_block AND outbox._is_out_of_attempts(entry_id) THEN 'attempts' END;
    ELSIF may_block AND waited > (SELECT outbox._duration(wait_at_most) FROM outbox._settings
                                  WHERE id = for_destination) THEN
        cause := 'waited';
        reason := format('waited %s; the last answer: %s', to_char(
            outbox._duration(waited), 'FMHH24 "h" FMMI "min" FMSS "s"'),
            reason);
    END IF;

    IF cause IS NOT NULL AND NOT outbox._is_superseded(entry_id) THEN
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

-- The body of fail, postpone and block. Returns the entry's new status, or NULL if the entry is not
-- in the lease.
CREATE FUNCTION outbox._nack(
    lease_id uuid, id bigint, outcome text, reason text, delay interval
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease := outbox._lock_keys_and_lease(lease_id, ARRAY[id], may_block => true);
    lane bigint := lease.lanes[array_position(lease.ids, id)];
    fate text;
BEGIN
    PERFORM outbox._require('id', id), outbox._require('reason', reason),
            outbox._check_interval('delay', delay, '0', '100 years');
    IF lane IS NULL THEN
        RETURN NULL;
    END IF;
    fate := outbox._record_nack(lease.destination_id, id, lane, outcome, reason, delay, true);
    IF fate = 'pass' THEN
        PERFORM outbox._remove_from_lease(lease, ARRAY[id]);
    ELSE
        PERFORM outbox._hand_back(lease, ARRAY[id]);
    END IF;
    RETURN (SELECT status FROM outbox._state s WHERE s.id = _nack.id);
END $$;
