-- Intents: how an application changes the queue without waiting for a worker, or making one wait.
--
-- Lanes and leases are shared by many entries, and workers lock them all the time. The naive cancel
-- locks its entry's lane to remove the entry. It may have to wait for that lock, and then holds it
-- until the application commits, while a worker needs it for another entry of the key.
--
-- The next idea is to take the lock only at the commit, in a deferred trigger. But the commit may
-- then wait or deadlock. And after SET CONSTRAINTS ALL IMMEDIATE or PREPARE TRANSACTION, the lock
-- is held for just as long as before.
--
-- So an application never locks a key's lane or a lease. It appends a row to _intent, which says
-- what is left to do. An operator does the same for a lease. There are four actions:
--
--   unpark     cancel or replace has discarded a parked entry, which its lane still lists.
--   supersede  replace could not discard an entry. It is discarded unless it is leased.
--   refuse     A copy was too large and is blocked. It is parked if the policy is 'hold'.
--   withdraw   An operator has taken an entry out of the queue, which its lease still lists.
--
-- A claim first applies the intents whose locks it can get at once, and then passes over every lane
-- that still has an intent. housekeep applies them too, for destinations that nobody claims from. A
-- worker's call on a lease applies that lease's withdrawals. Until then, the views leave out what a
-- lane or lease wrongly lists.

-- The lanes that a claim must pass over.
CREATE FUNCTION outbox._lanes_with_intents(for_destination int) RETURNS bigint[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT DISTINCT lane FROM outbox._intent WHERE destination_id = for_destination);
END $$;

-- Removes the withdrawn entries from a lease, and returns the given value without them. The caller
-- must have locked the lease, and the lanes that it means to change.
CREATE FUNCTION outbox._apply_withdrawals(lease outbox._lease) RETURNS outbox._lease
LANGUAGE plpgsql AS $$
DECLARE
    leaving bigint[];
BEGIN
    WITH applied AS (DELETE FROM outbox._intent WHERE lease_id = lease.lease_id RETURNING id)
    SELECT array_agg(id) INTO leaving FROM applied;
    IF leaving IS NULL THEN
        RETURN lease;
    END IF;
    PERFORM outbox._remove_from_lease(lease, leaving);
    RETURN outbox._without_entries(lease, leaving);
END $$;

-- Applies the withdrawals of every lease that no worker has locked. Returns how many such leases
-- there were.
CREATE FUNCTION outbox._apply_lease_intents(for_destination int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    wanted uuid;
    lease outbox._lease;
    applied int := 0;
BEGIN
    FOR wanted IN
        SELECT DISTINCT lease_id FROM outbox._intent
        WHERE destination_id = for_destination AND action = 'withdraw'
    LOOP
        SELECT * INTO lease FROM outbox._lease
        WHERE lease_id = wanted FOR NO KEY UPDATE SKIP LOCKED;
        IF FOUND THEN
            PERFORM outbox._apply_withdrawals(lease);
        ELSIF EXISTS (SELECT FROM outbox._lease WHERE lease_id = wanted) THEN
            CONTINUE;
        ELSE
            DELETE FROM outbox._intent WHERE lease_id = wanted;
        END IF;
        applied := applied + 1;
    END LOOP;
    RETURN applied;
END $$;

-- Returns the entries whose intents can be applied now, and takes their locks without waiting. The
-- limits keep a call within any usual statement_timeout. The choice is random, so that locked lanes
-- and entries cannot hide the others for good.
CREATE FUNCTION outbox._lock_intents(for_destination int, OUT ids bigint[], OUT lanes bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    tried bigint[] := ARRAY(
        SELECT lane FROM outbox._intent
        WHERE destination_id = for_destination AND action <> 'withdraw'
        GROUP BY lane ORDER BY random() LIMIT 1000);
    busy bigint[] := outbox._try_lock_lanes(for_destination, tried);
BEGIN
    SELECT array_agg(id), array_agg(lane) INTO ids, lanes
    FROM (SELECT id, lane FROM outbox._intent
          WHERE destination_id = for_destination AND action <> 'withdraw'
            AND (lane IN (SELECT unnest(tried) EXCEPT SELECT unnest(busy))) IS TRUE
          GROUP BY id, lane ORDER BY random() LIMIT 5000) entry
    -- Each row that the entry has must be free: an application may be cancelling the entry, a claim
    -- may be taking it, and an operator may be changing it or the policy.
    WHERE NOT EXISTS (
            SELECT FROM outbox._message m WHERE id = entry.id AND NOT EXISTS (
                SELECT FROM outbox._message WHERE ctid = m.ctid FOR KEY SHARE SKIP LOCKED) OFFSET 0)
      AND NOT EXISTS (
            SELECT FROM outbox._ready_rows(for_destination, ARRAY[entry.id]) r WHERE NOT EXISTS (
                SELECT FROM outbox._ready WHERE ctid = r.tid FOR UPDATE SKIP LOCKED) OFFSET 0)
      AND NOT EXISTS (
            SELECT FROM outbox._state s WHERE id = entry.id AND status = 'blocked' AND NOT EXISTS (
                SELECT FROM outbox._state
                WHERE ctid = s.ctid
                  AND pg_try_advisory_xact_lock_shared(outbox._policy_lock(for_destination))
                FOR UPDATE SKIP LOCKED) OFFSET 0);
END $$;

-- Applies the intents other than withdrawals, and returns for how many entries.
--
-- Much may have happened to an entry since its intent was written. So whatever the action, the
-- entry is taken out of _ready and its lane, and is then put where its present state says.
CREATE FUNCTION outbox._apply_lane_intents(for_destination int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    locked record := outbox._lock_intents(for_destination);
    waiting bigint[];
BEGIN
    IF locked.ids IS NULL THEN
        RETURN 0;
    END IF;
    waiting := outbox._remove_from_ready(for_destination, locked.ids)
               || outbox._unpark(for_destination, locked.lanes, locked.ids);
    PERFORM outbox._add_states(waiting);

    -- A superseded entry that is leased is left to _hand_back. We hold its lane, so that call comes
    -- later and sees the mark.
    PERFORM outbox._mark_discarded(ARRAY(
        SELECT id FROM outbox._state
        WHERE id = ANY (ARRAY(SELECT id FROM outbox._superseded WHERE id = ANY (locked.ids)))
          AND (status = 'blocked' OR (status = 'open' AND id IN (SELECT unnest(waiting))))));
    DELETE FROM outbox._superseded
    WHERE id = ANY (ARRAY(
        SELECT unnest(locked.ids)
        EXCEPT SELECT id FROM outbox.entries WHERE id = ANY (locked.ids) AND status = 'open'));

    UPDATE outbox._state SET holds = outbox._would_hold(for_destination, lane)
    WHERE id = ANY (locked.ids) AND status = 'blocked';
    PERFORM outbox._park(for_destination, array_agg(lane), array_agg(id)) FROM outbox._state
    WHERE id = ANY (locked.ids) AND (holds OR (status = 'open' AND id IN (SELECT unnest(waiting))));

    DELETE FROM outbox._intent
    WHERE destination_id = for_destination AND action <> 'withdraw'
      AND (id IN (SELECT unnest(locked.ids))) IS TRUE;
    RETURN cardinality(locked.ids);
END $$;

-- Applies those of a destination's intents whose locks are free. Returns about how many.
CREATE FUNCTION outbox._apply_intents(for_destination int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    applied int;
BEGIN
    PERFORM outbox._begin_writing();
    applied := outbox._apply_lease_intents(for_destination);
    RETURN applied + outbox._apply_lane_intents(for_destination);
END $$;

-- The part of housekeep for intents. Returns how many it has applied, but "most" at the most.
CREATE FUNCTION outbox._sweep_intents(most int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    destination int;
    applied int := 0;
BEGIN
    FOR destination IN
        SELECT destination_id FROM outbox._intent GROUP BY destination_id ORDER BY random()
    LOOP
        EXIT WHEN applied >= most;
        applied := applied + outbox._apply_intents(destination);
    END LOOP;
    RETURN least(applied, most);
END $$;

-- Whether a claim would apply an intent. wait must report work only if so, or its worker would
-- spin. The surest way to know is to try, and to roll back. That also releases the locks.
CREATE FUNCTION outbox._can_apply_intents(for_destination int) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET lock_timeout = '250 ms' AS $$
DECLARE
    has_applied boolean := false;
BEGIN
    has_applied := outbox._apply_intents(for_destination) > 0;
    RAISE no_data_found;
EXCEPTION WHEN no_data_found OR lock_not_available THEN
    RETURN has_applied;
END $$;
