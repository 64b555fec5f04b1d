-- Parks each given entry that is open, or is blocked and holds its key. None of the entries may be
-- in the queue already.
CREATE FUNCTION outbox._requeue(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    waiting bigint[] := ARRAY(
        SELECT id FROM outbox.entries LEFT JOIN outbox._state s USING (id)
        WHERE id = ANY (entry_ids) AND (entries.status = 'open' OR s.holds));
BEGIN
    -- _park reads a lane's due time from _state, so a future not_before must be stored there first.
    INSERT INTO outbox._state (id, lane, destination_id, next_attempt_at)
    SELECT id, outbox._lane_of(id, key, not_before), destination_id, not_before FROM outbox._message
    WHERE id = ANY (waiting) AND not_before > clock_timestamp()
    ON CONFLICT DO NOTHING;
    PERFORM outbox._park(destination_id, array_agg(outbox._lane_of(id, key, not_before)),
                         array_agg(id))
    FROM outbox._message WHERE id = ANY (waiting) GROUP BY destination_id;
END $$;

-- Removes every occurrence of the entries from _ready, _lease and _parked. Also rebuilds the lanes
-- in which they were parked, and every lane that _broken_lanes lists.
CREATE FUNCTION outbox._clear_from_queue(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part record;
    parked record;
BEGIN
    DELETE FROM outbox._ready WHERE id IN (SELECT unnest(outbox._positions_of(entry_ids)));
    UPDATE outbox._lease l
    SET (ids, lanes) = (SELECT ids, lanes FROM outbox._without_entries(l, entry_ids))
    WHERE ids && entry_ids;
    DELETE FROM outbox._lease WHERE ids = '{}';

    FOR part IN
        SELECT destination_id, array_agg(lane) AS lanes
        FROM (SELECT destination_id, lane FROM outbox._queue WHERE id IN (SELECT unnest(entry_ids))
              UNION TABLE outbox._broken_lanes) affected
        GROUP BY 1 ORDER BY 1
    LOOP
        PERFORM outbox._lock_lanes(part.destination_id, part.lanes);
        DELETE FROM outbox._lane
        WHERE destination_id = part.destination_id AND lane = ANY (part.lanes);
        WITH chunk AS (
            DELETE FROM outbox._parked
            WHERE destination_id = part.destination_id AND lane = ANY (part.lanes) RETURNING ids)
        SELECT array_agg(id) AS ids INTO parked
        FROM chunk, unnest(chunk.ids) AS position, outbox._entry_at(position) AS id
        WHERE id NOT IN (SELECT unnest(entry_ids));
        PERFORM outbox._requeue(parked.ids);
    END LOOP;
END $$;

-- The part of repair that fixes what the views in damage.view.sql find: missing destinations,
-- misplaced entries, broken lanes and idempotency keys that were never freed.
CREATE FUNCTION outbox._repair_queue() RETURNS TABLE (problem text, action text, ids bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    broken_lanes bigint := (SELECT count(*) FROM outbox._broken_lanes);
    misplaced bigint[] := '{}';
    lost bigint[];
BEGIN
    RETURN QUERY
    WITH made AS (
        INSERT INTO outbox._destination (name, id)
        SELECT 'recovered_' || id, id FROM outbox._unknown_destinations RETURNING name)
    SELECT 'destination missing', format('made it again as %s', name) COLLATE "default",
           NULL::bigint[]
    FROM made;
    IF FOUND THEN
        PERFORM outbox._repair_sequences();
    END IF;

    FOR problem, ids IN
        SELECT m.problem, array_agg(id ORDER BY id) FROM outbox._misplaced m GROUP BY 1
    LOOP
        misplaced := misplaced || ids;
        IF problem = 'entries lost' THEN
            lost := ids;
        END IF;
        action := CASE problem
            WHEN 'entries lost' THEN 'removed what was left, so that their keys go on'
            WHEN 'entries not queued' THEN 'queued; later entries of their keys may have arrived'
            ELSE 'removed the extra places' END;
        RETURN NEXT;
    END LOOP;
    IF broken_lanes > 0 OR misplaced <> '{}' THEN
        PERFORM outbox._clear_from_queue(misplaced);
        PERFORM outbox._requeue(misplaced), outbox._free_keys(lost);
        DELETE FROM outbox._state WHERE id = ANY (lost);
    END IF;
    RETURN QUERY
    SELECT 'keys stuck', format('rebuilt the queues of %s keys', broken_lanes), NULL::bigint[]
    WHERE broken_lanes > 0;

    RETURN QUERY
    WITH freed AS (
        DELETE FROM outbox._held_key
        WHERE free_at IS NULL AND entry_id IN (TABLE outbox._stale_keys) RETURNING entry_id)
    SELECT 'idempotency keys not freed', 'freed them', array_agg(entry_id ORDER BY entry_id)
    FROM freed HAVING count(*) > 0;
END $$;
