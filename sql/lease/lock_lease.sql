-- Whether the lease is on a destination that the session's role may not work for.
CREATE FUNCTION outbox._is_foreign_lease(wanted uuid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    hidden boolean[] := outbox._hidden_destinations(outbox._session_role(), '{claim}');
BEGIN
    IF hidden IS NULL THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM outbox._lease WHERE lease_id = wanted AND hidden[destination_id]);
END $$;

-- Locks a lease and returns its row, without the entries whose lanes an operator has locked. Waits
-- only for another worker's call on the same lease. Every field of the result is NULL if the lease
-- is settled, was taken over, or is on a destination that the caller is not allowed.
CREATE FUNCTION outbox._lock_lease(wanted uuid) RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease;
BEGIN
    PERFORM outbox._begin_writing(), outbox._require('lease_id', wanted);
    IF outbox._is_foreign_lease(wanted) THEN
        RETURN lease;
    END IF;
    SELECT * INTO lease FROM outbox._lease WHERE lease_id = wanted FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        -- The row is gone, or somebody has locked it. FOR NO KEY UPDATE waits for a worker, but not
        -- for an operator's KEY SHARE. If FOR UPDATE still fails afterwards, an operator is
        -- withdrawing entries from this lease.
        SELECT * INTO lease FROM outbox._lease WHERE lease_id = wanted FOR NO KEY UPDATE;
        IF FOUND AND NOT EXISTS (SELECT FROM outbox._lease
                                 WHERE lease_id = wanted FOR UPDATE SKIP LOCKED) THEN
            lease := outbox._without_busy_lanes(lease, lease.lanes);
        END IF;
    END IF;
    RETURN outbox._apply_withdrawals(lease);
END $$;

-- Like _lock_lease, for a call that may park the named entries (all of them if "named" is NULL).
-- With may_block it also takes the policy lock, in shared mode.
--
-- Parking needs the entries' lanes. This function waits for the lanes before it locks the lease, so
-- that calls for the lease's other keys are not stalled meanwhile. No application locks such a
-- lane.
CREATE FUNCTION outbox._lock_keys_and_lease(wanted uuid, named bigint[], may_block boolean)
RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    seen outbox._lease;
BEGIN
    PERFORM outbox._begin_writing();
    SELECT * INTO seen FROM outbox._lease WHERE lease_id = wanted;
    IF NOT FOUND OR outbox._is_foreign_lease(wanted) THEN
        RETURN outbox._lock_lease(wanted);
    ELSIF may_block THEN
        PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(seen.destination_id));
    END IF;
    PERFORM outbox._lock_lanes(seen.destination_id,
                               outbox._lanes_of(seen, coalesce(named, seen.ids)));
    RETURN outbox._lock_lease(wanted);
END $$;
