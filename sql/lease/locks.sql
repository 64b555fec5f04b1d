-- The key of the advisory lock on a destination's on_blocked policy. A call that may block an entry
-- takes the lock in shared mode, and configure takes it exclusively to change the policy. So an
-- entry that is blocked during the change still ends up following the new policy.
CREATE FUNCTION outbox._policy_lock(destination_id int) RETURNS bigint LANGUAGE sql STABLE
RETURN ('outbox._destination'::regclass::bigint << 32) + destination_id;

-- Locks lanes until the transaction ends, and waits for them if necessary. _remove_from_lanes locks
-- every lane that it is given, even a lane without parked entries. No entry has the position 0, so
-- nothing is removed.
CREATE FUNCTION outbox._lock_lanes(destination_id int, lanes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._remove_from_lanes(destination_id, lanes,
                                      array_fill(0::bigint, ARRAY[cardinality(lanes)]));
END $$;

-- Locks the wanted lanes that are free, without waiting. Returns the lease without the entries of
-- the wanted lanes that another transaction has locked. The stored lease is not changed.
CREATE FUNCTION outbox._without_busy_lanes(lease outbox._lease, wanted_lanes bigint[])
RETURNS outbox._lease
LANGUAGE plpgsql AS $$
DECLARE
    busy bigint[];
BEGIN
    -- The caller found no lease, for example because another claim has taken it over.
    IF lease.lease_id IS NULL THEN
        RETURN lease;
    END IF;
    busy := outbox._try_lock_lanes(lease.destination_id, wanted_lanes);
    RETURN CASE WHEN busy = '{}' THEN lease ELSE outbox._without_lanes(lease, busy) END;
END $$;
