-- Cuts a lease down to one step of a takeover, and locks the lanes of that step. These are the last
-- entries of their keys, so nothing in the lease follows them. Empty if every key is busy.
CREATE FUNCTION outbox._takeover_step(lease outbox._lease) RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    -- So that a step fits any usual statement_timeout.
    most CONSTANT int := 5000;
    step outbox._lease := lease;
    tried bigint[];
BEGIN
    LOOP
        tried := lease.lanes[cardinality(lease.lanes) - most + 1:];
        step.ids := lease.ids[cardinality(lease.ids) - most + 1:];
        step.lanes := tried;
        step := outbox._without_busy_lanes(step, tried);
        IF step.ids <> '{}' OR cardinality(lease.ids) <= most THEN
            RETURN step;
        END IF;
        SELECT coalesce(array_agg(id ORDER BY id), '{}'),
               coalesce(array_agg(lane ORDER BY id), '{}')
        INTO lease.ids, lease.lanes
        FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
        WHERE lane NOT IN (SELECT unnest(tried));
    END LOOP;
END $$;

-- Takes over a lease that has run out, as far as it can without waiting for anybody.
CREATE FUNCTION outbox._expire(wanted uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease;
    reason text;
BEGIN
    PERFORM outbox._apply_withdrawals(wanted);
    SELECT * INTO lease FROM outbox._lease
    WHERE lease_id = wanted AND expires_at <= clock_timestamp() FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    lease := outbox._takeover_step(lease);
    reason := outbox._one_line(
        format('the lease expired with no answer from %s', coalesce(lease.worker, 'its worker')));
    -- Only an entry that was alone can be blamed.
    INSERT INTO outbox._state AS s (id, lane, destination_id, expiries, attempts, last_failure)
    SELECT id, lane, lease.destination_id, 1, lease.alone::int, reason
    FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
    ON CONFLICT (id) DO UPDATE
    SET expiries = s.expiries + 1, attempts = s.attempts + excluded.attempts, last_failure = reason,
        scheduled_at = excluded.scheduled_at;

    IF lease.ids = '{}' THEN
        PERFORM outbox._remove_from_lease(lease, lease.ids);
    ELSIF lease.alone AND outbox._is_out_of_attempts(lease.ids[1])
          AND NOT outbox._is_superseded(lease.ids[1])
          AND pg_try_advisory_xact_lock_shared(outbox._policy_lock(lease.destination_id)) THEN
        IF outbox._mark_blocked(lease.ids[1], 'attempts', reason) THEN
            PERFORM outbox._hand_back(lease, lease.ids);
        ELSE
            PERFORM outbox._remove_from_lease(lease, lease.ids);
        END IF;
    ELSE
        PERFORM outbox._hand_back(lease, lease.ids);
        -- If entries are left in the lease, its worker must not renew it: the rest is gone.
        UPDATE outbox._lease SET expires_at = '-infinity' WHERE lease_id = wanted;
    END IF;
END $$;
