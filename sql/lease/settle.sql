-- Decides what the outcome 'conflict' means for an entry.
--
-- A receiver answers a repeated send with a conflict while it is still processing the first send.
-- That can be the explanation only if an earlier send of this entry went unanswered or its lease
-- expired. In that case the conflict counts as a failure and is retried. Any other conflict blocks
-- the entry.
CREATE FUNCTION outbox._judge_conflict(entry_id bigint) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM outbox._state WHERE id = entry_id AND (expiries > 0 OR unanswered)) THEN
        RETURN 'fail_unanswered';
    END IF;
    RETURN 'block';
END $$;

-- The part of settle that records nacks. The arrays are parallel, with one element for each entry.
-- Returns how many entries it blocked.
--
-- This function waits for no operator. An entry stays in the lease if its lane is busy, or if its
-- outcome is 'block' while configure holds the policy lock.
CREATE FUNCTION outbox._nack_each(
    lease outbox._lease, ids bigint[], outcomes text[], reasons text[], delays interval[]
) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    may_block boolean :=
        pg_try_advisory_xact_lock_shared(outbox._policy_lock(lease.destination_id));
    answer record;
    entry record;
    is_unanswered boolean;
    fate text;
    blocked int := 0;
    passed bigint[] := '{}';
    parked bigint[] := '{}';
BEGIN
    IF (SELECT count(DISTINCT id) FROM unnest(ids) AS id) <> cardinality(ids)
       OR greatest(cardinality(outcomes), cardinality(reasons),
                   cardinality(delays)) > cardinality(ids) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'ids must name each entry once, and be as long as outcomes, reasons and delays';
    END IF;
    lease := outbox._without_busy_lanes(lease, outbox._lanes_of(lease, ids));
    FOR answer IN
        SELECT outcome, reason, delay, array_agg(id) FILTER (WHERE lane IS NOT NULL) AS ids,
               array_agg(lane) FILTER (WHERE lane IS NOT NULL) AS lanes
        FROM (
            SELECT id, reason, delay,
                   CASE outcome WHEN 'conflict' THEN outbox._judge_conflict(id) ELSE outcome END
                       AS outcome
            FROM unnest(ids, outcomes, reasons, delays) AS given (id, outcome, reason, delay)) given
        LEFT JOIN unnest(lease.ids, lease.lanes) AS leased (id, lane) USING (id)
        GROUP BY outcome, reason, delay
    LOOP
        PERFORM outbox._check_interval('delay', answer.delay, '0', '100 years');
        is_unanswered := answer.outcome IN ('fail_unanswered', 'defer_unanswered');
        IF is_unanswered THEN
            answer.outcome := split_part(answer.outcome, '_', 1);
        END IF;

        IF answer.outcome = 'skip' THEN
            parked := parked || answer.ids;
        ELSIF answer.outcome = 'defer' THEN
            PERFORM outbox._record_deferral(lease, answer.ids, answer.reason,
                                            coalesce(answer.delay, '0'));
            parked := parked || answer.ids;
        ELSIF answer.outcome IN ('fail', 'postpone', 'block') THEN
            PERFORM outbox._require('reason', answer.reason);
            CONTINUE WHEN answer.outcome = 'block' AND NOT may_block;
            FOR entry IN SELECT * FROM unnest(answer.ids, answer.lanes) AS entry (id, lane) LOOP
                fate := outbox._record_nack(lease.destination_id, entry.id, entry.lane,
                                               answer.outcome, answer.reason, answer.delay,
                                               may_block);
                blocked := blocked + (fate <> 'open')::int;
                IF fate = 'pass' THEN
                    passed := passed || entry.id;
                ELSE
                    parked := parked || entry.id;
                END IF;
            END LOOP;
        ELSE
            RAISE invalid_parameter_value USING MESSAGE = format(
                'an outcome must be fail, fail_unanswered, postpone, block, conflict, defer, '
                'defer_unanswered or skip, not %L', left(answer.outcome, 80));
        END IF;
        IF is_unanswered THEN
            UPDATE outbox._state SET unanswered = true
            WHERE id = ANY (answer.ids) AND status = 'open';
        END IF;
    END LOOP;

    IF passed <> '{}' THEN
        PERFORM outbox._remove_from_lease(lease, passed);
        SELECT * INTO lease FROM outbox._lease WHERE lease_id = lease.lease_id;
    END IF;
    PERFORM outbox._hand_back(lease, parked);
    RETURN blocked;
END $$;

-- Reports any mix of acks and nacks for a lease in one call, without waiting for an operator. An
-- entry whose lane is locked stays in "remaining", and the worker must report it again. A call with
-- no outcomes just returns the state of the lease.
CREATE FUNCTION outbox.settle(
    lease_id uuid,
    done bigint[] DEFAULT NULL,
    ids bigint[] DEFAULT NULL,
    outcomes text[] DEFAULT NULL,
    reasons text[] DEFAULT NULL,
    delays interval[] DEFAULT NULL,
    renew boolean DEFAULT false
) RETURNS TABLE (remaining bigint[], blocked int, paused boolean, expires_in interval)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    served_id int;
BEGIN
    PERFORM outbox._require('lease_id', lease_id);
    IF done <> '{}' THEN
        PERFORM outbox._finish(outbox._lock_lease(lease_id), done);
    END IF;
    blocked := 0;
    IF ids <> '{}' THEN
        blocked := outbox._nack_each(outbox._lock_lease(lease_id), ids, outcomes, reasons,
                                         delays);
    END IF;
    IF renew THEN
        PERFORM outbox.extend(lease_id);
    END IF;
    SELECT ARRAY(SELECT e.id FROM outbox._leased e WHERE e.lease_id = settle.lease_id ORDER BY 1),
           d.paused, greatest(l.expires_at, clock_timestamp()) - clock_timestamp(), d.id
    INTO remaining, paused, expires_in, served_id
    FROM outbox._lease l JOIN outbox._settings d ON d.id = l.destination_id
    WHERE l.lease_id = settle.lease_id AND NOT outbox._is_foreign_lease(settle.lease_id);
    -- A relay that is at its limits makes no claims. Counting settle as a poll shows that the relay
    -- is still serving the destination.
    IF FOUND THEN
        PERFORM outbox._note_poll(served_id);
    END IF;
    remaining := coalesce(remaining, '{}');
    paused := paused IS TRUE;
    RETURN NEXT;
END $$;
COMMENT ON FUNCTION outbox.settle IS
    'Settles any entries of a lease. Returns what is left of it, and whether to stop sending.';
