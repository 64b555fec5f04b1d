-- Refuses a stricter or read-only transaction.
CREATE FUNCTION outbox._require_read_committed() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        RAISE invalid_transaction_state USING MESSAGE =
            'outbox worker and operator functions need READ COMMITTED; '
            'use BEGIN ISOLATION LEVEL READ COMMITTED';
    ELSIF current_setting('transaction_read_only') = 'on' THEN
        RAISE read_only_sql_transaction USING MESSAGE =
            'cannot execute an outbox worker function in a read-only transaction';
    END IF;
END $$;

-- For a call that reads the queue's tables and then writes them. Had it only a reader's lock on
-- one, REINDEX or CREATE INDEX could get in between, and one of the two would lose a deadlock.
CREATE FUNCTION outbox._lock_for_writing() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK outbox._message, outbox._lease, outbox._ready, outbox._lane, outbox._parked, outbox._state,
         outbox._receipt, outbox._held_key, outbox._held_sequence, outbox._copy,
         outbox._keyed_copy, outbox._superseded, outbox._purging IN ROW EXCLUSIVE MODE;
END $$;

-- Begins a worker's or an operator's call that changes the queue.
CREATE FUNCTION outbox._begin_writing() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_read_committed(), outbox._lock_for_writing();
END $$;

-- Blocking an entry shares this lock and a change of on_blocked takes it alone, so that each block
-- follows the policy that ends up set.
CREATE FUNCTION outbox._policy_lock(destination_id int) RETURNS bigint LANGUAGE sql STABLE
RETURN ('outbox._destination'::regclass::bigint << 32) + destination_id;

-- Removing nothing from a lane still locks it, even one that has no entries parked.
CREATE FUNCTION outbox._lock_lanes(destination_id int, lanes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._unpark(destination_id, lanes, array_fill(0::bigint, ARRAY[cardinality(lanes)]));
END $$;

-- Locks all of the lanes without waiting, or none.
CREATE FUNCTION outbox._try_lock_all_lanes(for_destination int, lanes bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._try_lock_lanes(for_destination, lanes) <> '{}' THEN
        RAISE lock_not_available;
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Locks those of the lanes that nobody else has, and leaves the entries of the others out of a
-- lease.
CREATE FUNCTION outbox._without_busy_lanes(lease outbox._lease, wanted_lanes bigint[])
RETURNS outbox._lease
LANGUAGE plpgsql AS $$
DECLARE
    busy bigint[];
BEGIN
    -- Another claim has taken it over.
    IF lease.lease_id IS NULL THEN
        RETURN lease;
    END IF;
    busy := outbox._try_lock_lanes(lease.destination_id, wanted_lanes);
    IF busy <> '{}' THEN
        SELECT coalesce(array_agg(id ORDER BY id), '{}'),
               coalesce(array_agg(lane ORDER BY id), '{}')
        INTO lease.ids, lease.lanes
        FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
        WHERE lane NOT IN (SELECT unnest(busy));
    END IF;
    RETURN lease;
END $$;
