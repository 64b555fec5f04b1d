CREATE FUNCTION outbox._insert_receipts(for_destination int, entry_ids bigint[], at timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox._receipt (bucket, mask, settled_at, destination_id)
    SELECT id >> 6, bit_or(1::bigint << (id & 63)::int), at, for_destination
    FROM (SELECT unnest(entry_ids) AS id) entry GROUP BY 1;
END $$;

-- Records that entries have become done or discarded, which starts their retention period. Also
-- completes any purge that was waiting for these entries.
CREATE FUNCTION outbox._write_receipts(for_destination int, entry_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._insert_receipts(for_destination, entry_ids, clock_timestamp());
    -- cancel and replace need no longer find these copies.
    IF EXISTS (SELECT FROM outbox._keyed_copy
               WHERE id >= (SELECT min(id) FROM unnest(entry_ids) AS id)) THEN
        DELETE FROM outbox._keyed_copy WHERE id = ANY (entry_ids);
    END IF;
    PERFORM outbox._finish_purges(entry_ids);
END $$;

-- Marks entries of a lease done, and returns how many. The caller must have locked the lease. To
-- keep each key's order, an entry is skipped if an earlier entry of its key would stay in the
-- lease.
CREATE FUNCTION outbox._finish(lease outbox._lease, ids bigint[]) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    done bigint[] := ids;
    lowest bigint;
    highest bigint;
    deleted int;
    dedup_window interval;
BEGIN
    IF ids IS DISTINCT FROM lease.ids THEN
        done := ARRAY(
            SELECT id FROM (
                SELECT id, bool_and((id IN (SELECT unnest(ids))) IS TRUE) OVER up_to_here AS in_turn
                FROM unnest(lease.ids, lease.lanes) WITH ORDINALITY AS entry (id, lane, place)
                WINDOW up_to_here AS (PARTITION BY lane ORDER BY place)) entry
            WHERE in_turn);
        IF done = '{}' THEN
            RETURN 0;
        END IF;
    END IF;
    PERFORM outbox._remove_from_lease(lease, done),
            outbox._write_receipts(lease.destination_id, done);

    -- Most entries have no row in _state or _held_key. One index scan over the range of ids usually
    -- shows that, and saves a look-up for each entry.
    SELECT min(id), max(id) INTO lowest, highest FROM unnest(done) AS id;
    IF EXISTS (SELECT FROM outbox._state WHERE id BETWEEN lowest AND highest) THEN
        -- An entry without a failed attempt needs no row once it is done, and a deletion costs a
        -- fraction of an update. After an outage or an expiry, that is nearly every entry.
        DELETE FROM outbox._state WHERE id = ANY (done) AND attempts = 0;
        GET DIAGNOSTICS deleted = ROW_COUNT;
        UPDATE outbox._state
        SET status = 'done', attempts = attempts + 1, last_failure = NULL, next_attempt_at = NULL
        WHERE id = ANY (done) AND deleted < cardinality(done);
    END IF;
    IF EXISTS (SELECT FROM outbox._held_key WHERE entry_id BETWEEN lowest AND highest) THEN
        dedup_window := (SELECT outbox._duration(d.dedup_window)
                         FROM outbox._settings d WHERE d.id = lease.destination_id);
        PERFORM outbox._release_keys(done, outbox._from_now(nullif(dedup_window, '0')));
    END IF;
    RETURN cardinality(done);
END $$;

-- Acknowledges every entry of a lease, for exchange. The native engine calls this function only if
-- writing receipts is not enough. Returns false if the lease still exists, because another
-- transaction has locked one of its keys.
CREATE FUNCTION outbox._finish_whole(wanted uuid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease := outbox._lock_lease(wanted);
BEGIN
    IF lease.ids <> '{}' THEN
        PERFORM outbox._finish(lease, lease.ids);
    END IF;
    RETURN NOT EXISTS (SELECT FROM outbox._lease WHERE lease_id = wanted);
END $$;

CREATE FUNCTION outbox.ack(lease_id uuid, ids bigint[]) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease outbox._lease := outbox._lock_lease(lease_id);
BEGIN
    PERFORM outbox._require('ids', ids);
    RETURN outbox._finish(lease, ids);
END $$;
COMMENT ON FUNCTION outbox.ack IS
    'Marks leased entries done and returns how many. Passes over one whose predecessor stays '
    'unsettled.';
