-- An entry's time to live, from end to end. For the expiry of a lease, see sql/lease/expiry.sql.
--
-- The naive way is for each claim to discard what has expired before it takes a batch. But after a
-- long outage a million entries may have expired, and the healthy ones would wait for all that work.
--
-- 1. An enqueue stores expires_at in _message and in _ready, and lists the entry in _expiring.
-- 2. A scan of _ready treats an expired row as dead. Its cursor steps over the row once.
-- 3. A claim that meets an expired entry in a lane passes over it, and then discards that lane's
--    expired entries. The key goes on with the next claim.
-- 4. housekeep discards all others, which it finds through _expiring. That includes held entries.
-- 5. exchange tells the relay when each entry expires, and the relay hands such an entry back.
--
-- A blocked entry is left to its operator, but reopen refuses it once its time has passed.

-- When an entry that is enqueued now expires. NULL if it never does.
CREATE FUNCTION outbox._expiry(ttl interval, not_before timestamptz, tombstone boolean)
RETURNS timestamptz LANGUAGE sql AS $$
SELECT CASE WHEN NOT tombstone THEN greatest(clock_timestamp(), not_before) + ttl END
$$;

CREATE FUNCTION outbox._has_expired(expires_at timestamptz, at timestamptz DEFAULT clock_timestamp())
RETURNS boolean LANGUAGE sql AS $$
SELECT (expires_at <= at) IS TRUE
$$;

-- Takes open entries out of _ready and out of their lanes, and returns those that it got. It waits
-- for nobody, and so leaves an entry that is leased or locked.
CREATE FUNCTION outbox._try_dequeue(for_destination int, entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    taken bigint[];
    rest record;
    busy bigint[];
BEGIN
    WITH free AS MATERIALIZED (
        SELECT id, tid FROM outbox._ready_rows(for_destination, entry_ids) ready
        WHERE EXISTS (SELECT FROM outbox._ready WHERE ctid = ready.tid FOR UPDATE SKIP LOCKED)),
    gone AS (DELETE FROM outbox._ready WHERE ctid = ANY (ARRAY(SELECT tid FROM free)))
    SELECT coalesce(array_agg(id), '{}') INTO taken FROM free;

    -- The lock on the entry keeps cancel away; see _take_back_parked.
    SELECT array_agg(id) AS ids, array_agg(outbox._lane_of(id, key, not_before)) AS lanes INTO rest
    FROM (SELECT id, key, not_before FROM outbox._message
          WHERE id = ANY (ARRAY(SELECT unnest(entry_ids) EXCEPT SELECT unnest(taken)))
          FOR KEY SHARE SKIP LOCKED) free;
    IF rest.ids IS NULL THEN
        RETURN taken;
    END IF;
    busy := outbox._try_lock_lanes(for_destination, ARRAY(SELECT DISTINCT unnest(rest.lanes)));
    RETURN taken || (
        SELECT outbox._unpark(for_destination, array_agg(lane), array_agg(id))
        FROM unnest(rest.ids, rest.lanes) AS entry (id, lane)
        WHERE lane NOT IN (SELECT unnest(busy))
          AND NOT EXISTS (SELECT FROM outbox._state
                          WHERE id = entry.id AND status <> 'open' OFFSET 0)
        HAVING count(*) > 0);
END $$;

-- Discards these open entries as expired, as far as it can without waiting. Returns those that it
-- has discarded.
CREATE FUNCTION outbox._discard_expired(for_destination int, entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    taken bigint[] := outbox._try_dequeue(for_destination, entry_ids);
BEGIN
    IF taken <> '{}' THEN
        INSERT INTO outbox._state AS s (id, lane, destination_id, status, last_failure)
        SELECT id, outbox._lane_of(id, key, not_before), destination_id, 'discarded', 'expired'
        FROM outbox._message WHERE id = ANY (taken)
        ON CONFLICT (id) DO UPDATE
        SET status = excluded.status, last_failure = excluded.last_failure, next_attempt_at = NULL;
        INSERT INTO outbox._expired_count (destination_id, entries, last_at)
        VALUES (for_destination, cardinality(taken), clock_timestamp());
        PERFORM outbox._free_keys(taken), outbox._write_receipts(for_destination, taken),
                outbox._wake(for_destination);
    END IF;
    RETURN taken;
END $$;

-- Called by a claim that has met an expired entry in each of these lanes. Discards the expired ones
-- among the lanes' first entries. The limit keeps the claim within any usual statement_timeout.
CREATE FUNCTION outbox._discard_expired_in(for_destination int, lanes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    most_of_lane int := greatest(5000 / cardinality(lanes), 1);
BEGIN
    PERFORM outbox._discard_expired(for_destination, ARRAY(
        SELECT id FROM outbox._message m
        WHERE id = ANY (ARRAY(
            SELECT outbox._entry_at(position)
            FROM (SELECT DISTINCT unnest(lanes) AS lane) wanted, LATERAL (
                SELECT unnest(ids) AS position FROM outbox._parked
                WHERE (destination_id, lane) = (for_destination, wanted.lane)
                ORDER BY first_id LIMIT most_of_lane) front))
          AND outbox._has_expired(expires_at)
          AND NOT EXISTS (SELECT FROM outbox._state WHERE id = m.id AND status <> 'open' OFFSET 0)));
END $$;

-- The part of housekeep that discards expired entries. Returns how many entries it is done with.
CREATE FUNCTION outbox._sweep_expired(most int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    part record;
    left_open bigint[];
    swept int := 0;
BEGIN
    FOR part IN
        SELECT destination_id, array_agg(id) AS ids, array_agg(tid) AS tids
        FROM (SELECT destination_id, id, ctid AS tid FROM outbox._expiring WHERE expires_at <= moment
              ORDER BY expires_at LIMIT most FOR UPDATE SKIP LOCKED) due
        GROUP BY destination_id ORDER BY destination_id
    LOOP
        left_open := ARRAY(SELECT id FROM outbox.entries
                           WHERE id = ANY (part.ids) AND status = 'open');
        left_open := ARRAY(SELECT unnest(left_open) EXCEPT
                           SELECT unnest(outbox._discard_expired(part.destination_id, left_open)));
        DELETE FROM outbox._expiring
        WHERE ctid = ANY (part.tids) AND id NOT IN (SELECT unnest(left_open));
        -- The others are leased or locked. They go to the back, or they could fill every batch.
        UPDATE outbox._expiring SET expires_at = moment WHERE ctid = ANY (part.tids);
        swept := swept + cardinality(part.ids) - cardinality(left_open);
    END LOOP;

    IF swept > 0 THEN
        WITH parts AS (
            DELETE FROM outbox._expired_count WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM outbox._expired_count FOR UPDATE SKIP LOCKED))
            RETURNING *)
        INSERT INTO outbox._expired_count (destination_id, entries, last_at)
        SELECT destination_id, sum(entries), max(last_at) FROM parts GROUP BY destination_id;
    END IF;
    RETURN swept;
END $$;
