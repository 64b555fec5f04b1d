-- Records that a worker has failed, postponed or blocked an entry. Returns what becomes of it:
-- 'open', or for a blocked entry 'hold' or 'pass'. Without may_block, a limit counts next time.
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
    SET attempts = s.attempts + excluded.attempts, expiries = 0, unanswered = false,
        last_failure = excluded.last_failure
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
