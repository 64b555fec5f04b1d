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
