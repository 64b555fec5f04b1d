-- Deletes these entries' rows of _message, and returns the ids of those that it deleted. It waits
-- for nobody: an entry that is locked gets a new receipt, and is left to a later call. A cancel that
-- has lost its entry to a claim at the last moment may still have locked it.
CREATE FUNCTION outbox._delete_messages(for_destination int, entry_ids bigint[], at timestamptz)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    deleted int;
    locked bigint[];
BEGIN
    IF EXISTS (TABLE outbox._expiring) THEN
        DELETE FROM outbox._expiring WHERE ctid = ANY (ARRAY(
            SELECT listed.ctid FROM outbox._message m, LATERAL (
                SELECT ctid FROM outbox._expiring WHERE (expires_at, id) = (m.expires_at, m.id)
                FOR UPDATE SKIP LOCKED) listed
            WHERE m.id = ANY (entry_ids) AND m.expires_at IS NOT NULL));
    END IF;
    -- Locking a row before deleting it doubles the cost, and hardly any row was ever locked.
    DELETE FROM outbox._message WHERE id = ANY (entry_ids) AND xmax = '0';
    GET DIAGNOSTICS deleted = ROW_COUNT;
    IF deleted = cardinality(entry_ids) THEN
        RETURN entry_ids;
    END IF;
    DELETE FROM outbox._message WHERE id = ANY (ARRAY(
        SELECT id FROM outbox._message WHERE id = ANY (entry_ids) FOR UPDATE SKIP LOCKED));
    locked := ARRAY(SELECT id FROM outbox._message WHERE id = ANY (entry_ids));
    PERFORM outbox._insert_receipts(for_destination, locked, at);
    RETURN ARRAY(SELECT unnest(entry_ids) EXCEPT SELECT unnest(locked));
END $$;

-- Deletes up to "most" entries of a destination that were settled before the given time, and
-- returns how many. Entries are found by their receipts. Open and blocked entries have no receipt,
-- so they are never deleted.
CREATE FUNCTION outbox._remove_settled(for_destination int, before timestamptz, most int)
RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    receipt record;
    removed bigint[] := '{}';
    rest bigint;
BEGIN
    FOR receipt IN
        SELECT bucket, mask
        FROM outbox._receipt WHERE destination_id = for_destination AND settled_at < before
        ORDER BY settled_at FOR UPDATE SKIP LOCKED
    LOOP
        -- An entry is needed until its intent has been applied.
        CONTINUE WHEN EXISTS (
            SELECT FROM outbox._intent WHERE destination_id = for_destination
              AND id BETWEEN receipt.bucket << 6 AND (receipt.bucket << 6) + 63
              AND (receipt.mask >> (id & 63)::int) & 1 = 1);
        SELECT removed || array_agg(id), receipt.mask # bit_or(1::bigint << (id & 63)::int)
        INTO removed, rest
        FROM (SELECT (receipt.bucket << 6) + place AS id FROM generate_series(0, 63) AS place
              WHERE (receipt.mask >> place) & 1 = 1 LIMIT most - cardinality(removed)) ids;
        IF rest = 0 THEN
            DELETE FROM outbox._receipt WHERE (bucket, mask) = (receipt.bucket, receipt.mask);
        ELSE
            UPDATE outbox._receipt SET mask = rest
            WHERE (bucket, mask) = (receipt.bucket, receipt.mask);
        END IF;
        EXIT WHEN cardinality(removed) = most;
    END LOOP;
    IF removed <> '{}' THEN
        removed := outbox._delete_messages(for_destination, removed, before);
        DELETE FROM outbox._state WHERE id = ANY (removed);
        DELETE FROM outbox._moved WHERE id = ANY (removed);
        DELETE FROM outbox._copy WHERE id = ANY (removed);
        DELETE FROM outbox._superseded WHERE id = ANY (removed);
        DELETE FROM outbox._purging WHERE id = ANY (removed);
        DELETE FROM outbox._keyed_copy WHERE id = ANY (removed);
        DELETE FROM outbox._held_sequence WHERE entry_id = ANY (removed);
    END IF;
    RETURN cardinality(removed);
END $$;

CREATE FUNCTION outbox._housekeep_as(caller outbox._caller, max_rows int)
RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most int := coalesce(max_rows, 10000);
    room int := most;
    moment timestamptz := clock_timestamp();
    hidden boolean[] :=
        outbox._hidden_destinations(outbox._entitled(caller, 'housekeep'), '{housekeep}');
    destination record;
    expiring record;
    removed int;
BEGIN
    PERFORM outbox._begin_writing(), outbox._check_range('max_rows', most, 1, 1000000);
    PERFORM outbox._correct_clock(), outbox._apply_key_releases();
    PERFORM outbox._apply_intents(destination_id)
    FROM (SELECT DISTINCT destination_id FROM outbox._intent) waiting;
    room := room - outbox._sweep_expired(room);
    room := room - outbox._clear_removed_endpoints(room);
    room := room - outbox._advance_histories(room);
    -- Skip locked rows. An application may hold the lock, and workers never wait for applications.
    FOR expiring IN VALUES ('_held_key', 'free_at'), ('_inbox', 'expires_at'),
    ('_request', 'expires_at') LOOP
        EXECUTE format(
            'DELETE FROM outbox.%1$I WHERE digest = ANY (ARRAY(
                 SELECT digest
                 FROM outbox.%1$I WHERE %2$I < $1 ORDER BY %2$I LIMIT $2 FOR UPDATE SKIP LOCKED))',
            expiring.column1, expiring.column2) USING moment, room;
        GET DIAGNOSTICS removed = ROW_COUNT;
        room := room - removed;
    END LOOP;
    DELETE FROM outbox._outage WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM outbox._outage
        WHERE expires_at NOT BETWEEN moment AND moment + interval '1 minute'
        FOR UPDATE SKIP LOCKED));
    -- Complete the purge of tombstones that have been settled. The native engine's fast path for
    -- acknowledging a whole lease does not check _purging.
    PERFORM outbox._finish_purges(ARRAY(
        SELECT id FROM outbox.entries
        WHERE id = ANY (ARRAY(TABLE outbox._purging)) AND status IN ('done', 'discarded')));
    -- In random order, so that a destination with much to remove starves no other.
    FOR destination IN
        SELECT id, retention FROM outbox._settings d
        WHERE hidden[id] IS NOT TRUE
          -- A history still has to read the source's entries, and the subscriber's copies of them.
          AND NOT EXISTS (SELECT FROM outbox._history
                          WHERE step <> 'done' AND d.id IN (source_id, destination_id))
          AND (SELECT min(settled_at) FROM outbox._receipt WHERE destination_id = d.id)
              < outbox._from_now(-retention)
        ORDER BY random()
    LOOP
        EXIT WHEN room = 0;
        room := room - outbox._remove_settled(
            destination.id, outbox._from_now(-destination.retention), room);
    END LOOP;
    RETURN most - room;
END $$;

CREATE FUNCTION outbox.housekeep(max_rows int DEFAULT 10000) RETURNS int
LANGUAGE sql AS $$
SELECT outbox._housekeep_as(current_user, max_rows)
$$;
COMMENT ON FUNCTION outbox.housekeep IS
    'Discards what has expired or lost its endpoint, copies histories, and applies retention. '
    'Returns how many entries and rows it has dealt with, max_rows at most.';
