-- The part of _withdraw for leased entries. Leaves an intent for each, and returns their ids.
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
        INSERT INTO outbox._intent (id, lane, destination_id, lease_id, action)
        SELECT id, lane, destination_id, lease_id, 'withdraw' FROM outbox._leased
        WHERE lease_id = ANY (leases) AND (id IN (SELECT unnest(entry_ids))) IS TRUE
        RETURNING id)
    SELECT array_agg(id) INTO withdrawn FROM noted;
    RETURN withdrawn;
END $$;

-- Takes the locks that are needed to withdraw entries, or to let blocked ones stop holding.
--
-- An application may be cancelling an entry that has an idempotency key. The wait for that comes
-- first, while no lane is locked, or a worker that needs the lane would wait for the application
-- too.
CREATE FUNCTION outbox._lock_for_withdrawal(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    queued bigint[] := ARRAY(
        SELECT id FROM outbox.entries WHERE id = ANY (entry_ids) AND status = 'open'
        UNION ALL
        SELECT id FROM outbox._state WHERE id = ANY (entry_ids) AND holds);
BEGIN
    PERFORM FROM outbox._message
    WHERE id = ANY (queued) AND idempotency_key IS NOT NULL ORDER BY id FOR KEY SHARE;
    PERFORM FROM outbox._ready WHERE ctid = ANY (ARRAY(
        SELECT ready.tid
        FROM (SELECT destination_id, array_agg(id) AS ids FROM outbox._message
              WHERE id = ANY (queued) GROUP BY 1) part,
             outbox._ready_rows(part.destination_id, part.ids) ready))
    FOR UPDATE;
    PERFORM outbox._lock_lanes(destination_id, array_agg(outbox._lane_of(id, key, not_before)))
    FROM outbox._message WHERE id = ANY (queued) GROUP BY destination_id ORDER BY destination_id;
END $$;

-- Takes open entries out of the queue, makes sure that each has a row in _state, and returns their
-- ids. An entry in an unexpired lease is skipped unless even_if_leased is true.
--
-- Updating a lease would lock its row until the operator commits, and all other keys of the lease
-- would wait. So a leased entry only gets an intent. Until the commit, the operator holds the lock
-- on the entry's lane, and KEY SHARE on the lease. The KEY SHARE tells workers to check which lanes
-- are locked; see _lock_lease.
CREATE FUNCTION outbox._withdraw(entry_ids bigint[], even_if_leased boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    part record;
    withdrawn bigint[] := '{}';
BEGIN
    PERFORM outbox._lock_for_withdrawal(entry_ids);
    FOR part IN
        SELECT destination_id, array_agg(id) AS ids,
               array_agg(outbox._lane_of(id, key, not_before)) AS lanes
        FROM outbox._message
        WHERE id = ANY (ARRAY(SELECT id FROM outbox.entries
                              WHERE id = ANY (entry_ids) AND status = 'open'))
        GROUP BY 1 ORDER BY 1
    LOOP
        withdrawn := withdrawn || outbox._unpark(part.destination_id, part.lanes, part.ids)
            || outbox._remove_from_ready(part.destination_id, part.ids)
            || outbox._withdraw_leased(part.destination_id, part.ids, even_if_leased);
    END LOOP;
    PERFORM outbox._add_states(withdrawn);
    RETURN withdrawn;
END $$;
