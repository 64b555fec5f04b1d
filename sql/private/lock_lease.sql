-- Locks a lease, and returns it without the keys that an operator is busy with. It waits only for
-- another worker's call on the same lease. All NULL if the lease is settled, taken over, or not
-- the caller's to work on.
CREATE FUNCTION outbox._lock_lease(wanted uuid) RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease;
BEGIN
    PERFORM outbox._begin_writing(), outbox._require('lease_id', wanted);
    IF outbox._is_foreign_lease(wanted) THEN
        RETURN lease;
    ELSIF pg_current_xact_id_if_assigned() IS NOT NULL THEN
        PERFORM outbox._apply_withdrawals(wanted);
    END IF;
    SELECT * INTO lease FROM outbox._lease WHERE lease_id = wanted FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        RETURN lease;
    END IF;
    SELECT * INTO lease FROM outbox._lease WHERE lease_id = wanted FOR NO KEY UPDATE;
    IF FOUND AND NOT EXISTS (SELECT FROM outbox._lease
                             WHERE lease_id = wanted FOR UPDATE SKIP LOCKED) THEN
        RETURN outbox._without_busy_lanes(lease, lease.lanes);
    END IF;
    RETURN lease;
END $$;
