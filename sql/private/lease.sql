-- Locks a lease, and returns it without the keys that an operator is busy with. It waits only for
-- another worker's call on the same lease. All NULL if the lease is settled or taken over.
CREATE FUNCTION outbox._lock_lease(wanted uuid) RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    held outbox._lease;
BEGIN
    PERFORM outbox._require_read_committed(), outbox._require('lease_id', wanted);
    IF pg_current_xact_id_if_assigned() IS NOT NULL THEN
        PERFORM outbox._apply_withdrawals(wanted);
    END IF;
    SELECT * INTO held FROM outbox._lease WHERE lease_id = wanted FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        RETURN held;
    END IF;
    SELECT * INTO held FROM outbox._lease WHERE lease_id = wanted FOR NO KEY UPDATE;
    IF FOUND AND NOT EXISTS (SELECT FROM outbox._lease WHERE lease_id = wanted FOR UPDATE SKIP LOCKED) THEN
        RETURN outbox._without_busy(held, held.lanes);
    END IF;
    RETURN held;
END $$;
COMMENT ON FUNCTION outbox._lock_lease IS 'Private. The part of a lease that may be settled, locked.';

-- For a call that may park the named entries, or all if NULL. It waits for their keys before it
-- locks the lease, so that the other keys do not wait with it.
CREATE FUNCTION outbox._lock_keys_and_lease(wanted uuid, named bigint[], may_block boolean)
RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    seen outbox._lease;
BEGIN
    PERFORM outbox._require_read_committed();
    SELECT * INTO seen FROM outbox._lease WHERE lease_id = wanted;
    IF FOUND THEN
        IF may_block THEN
            PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(seen.destination_id));
        END IF;
        PERFORM outbox._lock_lanes(seen.destination_id, outbox._lanes_of(seen, coalesce(named, seen.ids)));
    END IF;
    RETURN outbox._lock_lease(wanted);
END $$;
COMMENT ON FUNCTION outbox._lock_keys_and_lease IS 'Private. Like _lock_lease, for a setback.';

-- Removes some of its own entries, each named once, from a locked lease.
CREATE FUNCTION outbox._leave(held outbox._lease, leaving bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- A lease that an operator shares is emptied instead, and a later claim removes it.
    DELETE FROM outbox._lease WHERE lease_id = (
        SELECT lease_id FROM outbox._lease
        WHERE lease_id = held.lease_id AND cardinality(ids) = cardinality(leaving)
        FOR UPDATE SKIP LOCKED);
    IF NOT FOUND AND leaving <> '{}' THEN
        UPDATE outbox._lease SET (ids, lanes) = (
            SELECT coalesce(array_agg(id ORDER BY id), '{}'), coalesce(array_agg(lane ORDER BY id), '{}')
            FROM unnest(ids, lanes) AS entry (id, lane) WHERE id NOT IN (SELECT unnest(leaving)))
        WHERE lease_id = held.lease_id;
    END IF;
    PERFORM outbox._wake(held.destination_id);
END $$;
COMMENT ON FUNCTION outbox._leave IS 'Private. Takes entries out of a lease.';

-- Parks the named entries and the later ones of their keys, and returns how many.
CREATE FUNCTION outbox._hand_back(held outbox._lease, named bigint[]) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    leaving record;
BEGIN
    SELECT array_agg(id) AS ids, array_agg(lane) AS lanes INTO leaving
    FROM (SELECT id, lane,
                 bool_or(id IN (SELECT unnest(named))) OVER (PARTITION BY lane ORDER BY id) AS leaves
          FROM unnest(held.ids, held.lanes) AS entry (id, lane)) entry
    WHERE leaves;
    IF leaving.ids IS NULL THEN
        RETURN 0;
    END IF;
    PERFORM outbox._leave(held, leaving.ids);
    PERFORM outbox._park(held.destination_id, leaving.lanes, leaving.ids);
    RETURN cardinality(leaving.ids);
END $$;
COMMENT ON FUNCTION outbox._hand_back IS 'Private. Moves entries from a lease into their lanes.';
