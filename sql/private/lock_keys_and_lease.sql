-- For a call that may park the named entries, or all if NULL. It waits for their keys before it
-- locks the lease, so that the other keys do not wait with it.
CREATE FUNCTION outbox._lock_keys_and_lease(wanted uuid, named bigint[], may_block boolean)
RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    seen outbox._lease;
BEGIN
    PERFORM outbox._begin_writing();
    SELECT * INTO seen FROM outbox._lease WHERE lease_id = wanted;
    IF FOUND AND NOT outbox._is_foreign_lease(wanted) THEN
        IF may_block THEN
            PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(seen.destination_id));
        END IF;
        PERFORM outbox._lock_lanes(seen.destination_id,
                                   outbox._lanes_of(seen, coalesce(named, seen.ids)));
    END IF;
    RETURN outbox._lock_lease(wanted);
END $$;
