-- Takes over a lease that has run out, as far as it can without waiting for anybody.
CREATE FUNCTION outbox._expire(wanted uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held outbox._lease;
    reason text;
BEGIN
    PERFORM outbox._apply_withdrawals(wanted);
    SELECT * INTO held FROM outbox._lease
    WHERE lease_id = wanted AND expires_at <= clock_timestamp() FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    held := outbox._last_free(held);
    reason := outbox._one_line(
        format('the lease expired with no answer from %s', coalesce(held.worker, 'its worker')));
    -- Only an entry that was alone can be blamed.
    INSERT INTO outbox._state AS s (id, lane, destination_id, expiries, attempts, last_failure)
    SELECT id, lane, held.destination_id, 1, held.alone::int, reason
    FROM unnest(held.ids, held.lanes) AS entry (id, lane)
    ON CONFLICT (id) DO UPDATE
    SET expiries = s.expiries + 1, attempts = s.attempts + excluded.attempts, last_failure = reason,
        scheduled_at = excluded.scheduled_at;

    IF held.ids = '{}' THEN
        PERFORM outbox._leave(held, held.ids);
    ELSIF held.alone AND outbox._is_out_of_attempts(held.ids[1])
          AND NOT outbox._is_superseded(held.ids[1])
          AND pg_try_advisory_xact_lock_shared(outbox._policy_lock(held.destination_id)) THEN
        IF outbox._mark_blocked(held.ids[1], 'attempts', reason) THEN
            PERFORM outbox._hand_back(held, held.ids);
        ELSE
            PERFORM outbox._leave(held, held.ids);
        END IF;
    ELSE
        PERFORM outbox._hand_back(held, held.ids);
        -- If entries are left in the lease, its worker must not renew it: the rest is gone.
        UPDATE outbox._lease SET expires_at = '-infinity' WHERE lease_id = wanted;
    END IF;
END $$;
