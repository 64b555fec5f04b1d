-- Corrects times that were computed while the database's clock was ahead.
--
-- After the clock is set right, an entry that failed meanwhile would wait too long by the amount of
-- the error. A distant due time does not prove such an error, since a worker may ask for any delay.
-- But a row that claims to have been written in the future does.
--
-- If a row stays locked past the lock_timeout, the call changes nothing, and the next call tries
-- again. Returns about how many entries it has corrected, but "most" at the most.
CREATE FUNCTION outbox._correct_clock(most int) RETURNS int
LANGUAGE plpgsql SET lock_timeout = '100 ms' AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    -- Other transactions keep writing during this call, so a time just after "moment" is normal.
    future timestamptz := moment + interval '10 s';
    -- A wrong lane cannot be told from the others cheaply, and nothing may be left to start another
    -- correction. So a call looks at as many lanes as any usual statement_timeout allows.
    more_lanes CONSTANT int := 50000;
    states record;
    woken int[];
BEGIN
    IF NOT (EXISTS (SELECT FROM outbox._state WHERE status = 'open' AND scheduled_at > future)
            OR EXISTS (SELECT FROM outbox._lease
                       WHERE expires_at > future + outbox._longest_lease())
            OR EXISTS (SELECT FROM outbox._settings d
                       -- Thousands of idle endpoints have neither a lane nor a key to correct.
                       WHERE (NOT is_endpoint OR dedup_window > '0' OR id IN (
                                 SELECT unnest(outbox._occupied(outbox._first_endpoint_id()))))
                         AND (SELECT max(settled_at) FROM outbox._receipt
                              WHERE destination_id = d.id) > future)) THEN
        RETURN 0;
    END IF;

    WITH corrected AS (
        UPDATE outbox._state s
        SET next_attempt_at = greatest(next_attempt_at - outbox._duration(scheduled_at - moment),
                                       (SELECT not_before FROM outbox._message WHERE id = s.id)),
            first_postponed_at = CASE WHEN first_postponed_at > moment THEN moment
                                      ELSE first_postponed_at END,
            scheduled_at = moment
        WHERE id = ANY (ARRAY(SELECT id FROM outbox._state
                              WHERE status = 'open' AND scheduled_at > future LIMIT most))
        RETURNING destination_id, lane)
    SELECT count(*) AS count, array_agg(destination_id) AS destinations, array_agg(lane) AS lanes
    INTO states FROM corrected;

    -- The lanes of those entries come first. Last come the entries with a not_before, since they
    -- are seldom wrong and there may be millions.
    WITH chosen AS (
        SELECT destination_id, lane, first_id FROM outbox._lane
        LEFT JOIN (SELECT DISTINCT *, true FROM unnest(states.destinations, states.lanes))
            AS state (destination_id, lane, is_corrected) USING (destination_id, lane)
        WHERE due_at > future
        ORDER BY is_corrected NULLS LAST, untried IS TRUE AND lane < 0, random()
        LIMIT most + more_lanes),
    lanes AS (
        UPDATE outbox._lane l SET due_at = corrected.due_at
        FROM (SELECT destination_id, lane, first_id, greatest(
                  moment, (SELECT next_attempt_at FROM outbox._state WHERE id = head),
                  (SELECT not_before FROM outbox._message WHERE id = head)) AS due_at
              FROM chosen, outbox._entry_at(first_id) AS head) corrected
        WHERE (l.destination_id, l.lane, l.first_id)
              = (corrected.destination_id, corrected.lane, corrected.first_id)
          AND l.due_at > corrected.due_at
        RETURNING l.destination_id),
    leases AS (
        UPDATE outbox._lease l SET expires_at = outbox._from_now(d.lease) FROM outbox._settings d
        WHERE d.id = l.destination_id AND expires_at > future + outbox._longest_lease()
        RETURNING l.destination_id)
    SELECT ARRAY(TABLE lanes UNION ALL TABLE leases) INTO woken;
    IF woken <> '{}' THEN
        PERFORM outbox._invalidate_caches();
        PERFORM outbox._wake(id) FROM (SELECT DISTINCT unnest(woken) AS id) destination;
    END IF;

    -- A row of _held_key does not name its destination, so the longest dedup_window is the limit.
    future := future + (SELECT max(outbox._duration(dedup_window)) FROM outbox._settings);
    UPDATE outbox._held_key SET free_at = future - interval '10 s' WHERE digest = ANY (ARRAY(
        SELECT digest FROM outbox._held_key WHERE free_at > future
        LIMIT 10000 FOR UPDATE SKIP LOCKED));
    RETURN least(greatest(states.count, cardinality(woken)), most);
EXCEPTION WHEN lock_not_available THEN
    RETURN 0;
END $$;
