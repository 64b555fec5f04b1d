-- The part of _withdraw for leased entries. Notes the entries in _withdrawal and returns their ids.
-- Only expired leases are considered, unless even_if_live is true.
CREATE FUNCTION outbox._withdraw_leased(
    for_destination int, entry_ids bigint[], even_if_live boolean
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    leases uuid[] := ARRAY(
        SELECT lease_id FROM outbox._lease
        WHERE destination_id = for_destination AND (even_if_live OR expires_at <= clock_timestamp())
          AND EXISTS (SELECT unnest(ids) INTERSECT SELECT unnest(entry_ids))
        ORDER BY lease_no FOR KEY SHARE);
    withdrawn bigint[];
BEGIN
    -- Read the leases again in a separate statement. Its new snapshot shows what a worker has
    -- settled while the statement above waited for a lock.
    WITH noted AS (
        INSERT INTO outbox._withdrawal (lease_id, id)
        SELECT lease_id, id FROM outbox._lease, unnest(ids) AS id
        WHERE lease_id = ANY (leases) AND id IN (SELECT unnest(entry_ids))
        ON CONFLICT DO NOTHING RETURNING id)
    SELECT array_agg(id) INTO withdrawn FROM noted;
    RETURN withdrawn;
END $$;

-- Takes open entries out of the queue, makes sure that each has a row in _state, and returns their
-- ids. An entry in an unexpired lease is skipped unless even_if_leased is true.
--
-- Updating a lease would lock its row until the operator commits, and all other keys of the lease
-- would wait. So a leased entry is only noted in _withdrawal, and the lease is updated at the
-- commit. Until then the operator holds the lock on the entry's lane, and KEY SHARE on the lease.
-- The KEY SHARE tells workers to check which lanes are locked; see _lock_lease.
CREATE FUNCTION outbox._withdraw(entry_ids bigint[], even_if_leased boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    part record;
    withdrawn bigint[] := '{}';
BEGIN
    FOR part IN
        SELECT m.destination_id, array_agg(m.id) AS ids,
               array_agg(outbox._lane_of(m.id, m.key, m.not_before)) AS lanes
        FROM outbox._message m JOIN outbox.entries e USING (id)
        WHERE id = ANY (entry_ids) AND e.status = 'open' GROUP BY 1 ORDER BY 1
    LOOP
        -- Once its lane is locked, an entry can only move from _ready into a lease, or become done.
        -- The searches below follow that order.
        PERFORM outbox._lock_lanes(part.destination_id, part.lanes);
        withdrawn := withdrawn || (
            SELECT outbox._unpark(part.destination_id, array_agg(lane), array_agg(id))
            FROM unnest(part.ids, part.lanes) AS entry (id, lane)
            WHERE NOT EXISTS (SELECT FROM outbox._state s WHERE s.id = entry.id AND s.holds));
        withdrawn := withdrawn || outbox._remove_from_ready(part.destination_id, part.ids);
        withdrawn := withdrawn
            || outbox._withdraw_leased(part.destination_id, part.ids, even_if_leased);
    END LOOP;

    INSERT INTO outbox._state (id, lane, destination_id)
    SELECT id, outbox._lane_of(id, key, not_before), destination_id
    FROM outbox._message WHERE id = ANY (withdrawn)
    ON CONFLICT DO NOTHING;
    RETURN withdrawn;
END $$;

-- Removes from a lease the entries that this transaction has noted in _withdrawal.
CREATE FUNCTION outbox._apply_withdrawals(from_lease uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    leaving bigint[];
    lease outbox._lease;
BEGIN
    WITH applied AS (DELETE FROM outbox._withdrawal WHERE lease_id = from_lease RETURNING id)
    SELECT array_agg(id) INTO leaving FROM applied;
    IF leaving IS NOT NULL THEN
        SELECT * INTO lease FROM outbox._lease WHERE lease_id = from_lease FOR NO KEY UPDATE;
        PERFORM outbox._remove_from_lease(lease, leaving);
    END IF;
END $$;

-- The deferred trigger on _withdrawal, which calls _apply_withdrawals at the commit.
CREATE FUNCTION outbox._withdraw_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._apply_withdrawals(NEW.lease_id);
    RETURN NULL;
END $$;
