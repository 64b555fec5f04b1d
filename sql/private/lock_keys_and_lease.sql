-- For a call that may park the named entries, or all if NULL. It waits for their keys before it
-- locks the lease, so that the other keys do not wait with it. Keys that an application may be
-- holding are left out of the result instead.
CREATE FUNCTION outbox._lock_keys_and_lease(wanted uuid, named bigint[], may_block boolean)
RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    seen outbox._lease;
    lanes bigint[];
BEGIN
    PERFORM outbox._begin_writing();
    SELECT * INTO seen FROM outbox._lease WHERE lease_id = wanted;
    IF NOT FOUND OR outbox._is_foreign_lease(wanted) THEN
        RETURN outbox._lock_lease(wanted);
    ELSIF may_block THEN
        PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(seen.destination_id));
    END IF;
    lanes := outbox._lanes_of(seen, coalesce(named, seen.ids));
    IF NOT outbox._try_lock_all_lanes(seen.destination_id, lanes) THEN
        IF outbox._is_dequeuing(seen.destination_id) THEN
            RETURN outbox._without_busy_lanes(outbox._lock_lease(wanted), lanes);
        END IF;
        PERFORM outbox._lock_lanes(seen.destination_id, lanes);
    END IF;
    RETURN outbox._lock_lease(wanted);
END $$;
