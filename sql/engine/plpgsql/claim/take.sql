-- The ids of the entries at these positions, which must be ascending.
CREATE FUNCTION outbox._entries_at(positions bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM outbox._moved
                   WHERE position BETWEEN positions[1] AND positions[cardinality(positions)]) THEN
        RETURN positions;
    END IF;
    RETURN ARRAY(SELECT coalesce((SELECT id FROM outbox._moved WHERE position = wanted), wanted)
                 FROM unnest(positions) AS wanted);
END $$;

-- Whether all of these entries are in _message, and are together no larger than max_bytes. The
-- arrays are parallel, and the positions must be ascending.
CREATE FUNCTION outbox._fits(ids bigint[], positions bigint[], max_bytes int) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint := positions[1];
    last_id bigint := positions[cardinality(positions)];
BEGIN
    -- If the positions are close together, first check their whole range: one range scan costs less
    -- than an index lookup for each id. If every number in the range is an entry's id, then none of
    -- our entries was moved. If the range also fits, so do the entries.
    IF last_id - first_id < 2 * cardinality(ids) THEN
        PERFORM FROM outbox._message WHERE id BETWEEN first_id AND last_id
        HAVING count(*) > last_id - first_id AND sum(outbox._size_of(body, headers)) <= max_bytes;
        IF FOUND THEN
            RETURN true;
        END IF;
    END IF;
    PERFORM FROM outbox._message WHERE id = ANY (ids)
    HAVING count(*) = cardinality(ids) AND sum(outbox._size_of(body, headers)) <= max_bytes;
    RETURN FOUND;
END $$;

-- Deletes all of these ready rows and returns true. If any transaction has touched one of them (its
-- xmax is set), deletes none and returns false. Locking the rows first would double the cost.
CREATE FUNCTION outbox._try_delete_ready(tids tid[]) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '1 ms' AS $$
DECLARE
    deleted int;
BEGIN
    -- The lock_timeout covers a row that another transaction locks between the test of xmax and the
    -- deletion.
    DELETE FROM outbox._ready WHERE ctid = ANY (tids) AND xmax = '0';
    GET DIAGNOSTICS deleted = ROW_COUNT;
    IF deleted < cardinality(tids) THEN
        RAISE lock_not_available;
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Takes a batch from a window of ready rows and from the due lanes, and removes its entries from
-- _ready and those lanes. The caller has locked the due lanes, and none of them has a ready row in
-- the window.
--
-- "busy" is set if another round is worthwhile. It lists the lanes that this round could not use,
-- because another transaction has locked their rows or because they are damaged.
CREATE FUNCTION outbox._take(
    for_destination int, ready outbox._window, due bigint[], any_untried boolean,
    room int, max_bytes int, per_key int, is_probe boolean, INOUT is_retry_turn boolean,
    OUT batch outbox._batch, OUT busy bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    positions bigint[] := ready.ids[1:room];
    lanes bigint[] := ready.lanes[1:room];
    tids tid[] := ready.tids[1:room];
    ids bigint[];
    free record;
    contested boolean;
    filled record;
BEGIN
    IF positions IS NULL AND due IS NULL THEN
        RETURN;
    END IF;
    -- One entry for each key is what the relay claims while it drains a backlog, so it has its own
    -- query. Grouping by hash costs a third as much as the sort in the general case below.
    IF per_key = 1 THEN
        SELECT array_agg(ready.ids[place]), array_agg(lane), array_agg(ready.tids[place])
        INTO positions, lanes, tids
        FROM (SELECT lane, min(place)::int AS place
              FROM unnest(ready.lanes) WITH ORDINALITY AS entry (lane, place)
              GROUP BY lane ORDER BY 2 LIMIT room) head;
    ELSIF per_key IS NOT NULL THEN
        SELECT array_agg(id), array_agg(lane), array_agg(tid) INTO positions, lanes, tids
        FROM (SELECT * FROM (
                  SELECT *, row_number() OVER (PARTITION BY lane ORDER BY id) AS place
                  FROM unnest(ready.ids, ready.lanes, ready.tids) AS entry (id, lane, tid)) entry
              WHERE place <= per_key ORDER BY id LIMIT room) allowed;
    END IF;

    -- The fast path: no lane is due, everything fits, and no other transaction has touched a row.
    ids := CASE WHEN due IS NULL THEN outbox._entries_at(positions) END;
    IF due IS NULL AND outbox._fits(ids, positions, max_bytes) THEN
        IF outbox._try_delete_ready(tids) THEN
            batch := ROW(NULL, NULL, ids, lanes, NULL, ids = positions);
            is_retry_turn := false;
            RETURN;
        END IF;
    END IF;

    -- Lock the rows. If another transaction has some of them, keep of each lane only the rows
    -- before the first such row. If that leaves a lane with no row, report the busy lanes and take
    -- nothing.
    IF cardinality(tids) > (SELECT count(*) FROM (SELECT FROM outbox._ready WHERE ctid = ANY (tids)
                                                  FOR UPDATE SKIP LOCKED) locked) THEN
        SELECT array_agg(id) AS ids, array_agg(lane) AS lanes, array_agg(tid) AS tids INTO free
        FROM outbox._lock_ready(positions, lanes, tids) WHERE is_free;
        IF EXISTS (SELECT unnest(lanes) EXCEPT SELECT unnest(free.lanes)) THEN
            busy := outbox._busy_lanes(for_destination, ready.first_id, ready.last_id);
            RETURN;
        END IF;
        SELECT free.ids, free.lanes, free.tids INTO positions, lanes, tids;
    END IF;

    contested := NOT is_probe AND due IS NOT NULL AND (any_untried OR positions IS NOT NULL);
    filled := outbox._fill_batch(for_destination, positions, lanes, due, ready.last_id, room,
                                 max_bytes, per_key, contested, is_retry_turn);
    batch := filled.batch;
    is_retry_turn := filled.is_retry_turn;
    DELETE FROM outbox._ready
    WHERE ctid = ANY (tids) AND (id IN (SELECT unnest(filled.positions))) IS TRUE;
    PERFORM outbox._remove_from_lanes(for_destination, array_agg(lane), array_agg(position))
    FROM unnest(filled.positions, batch.lanes) AS entry (position, lane)
    WHERE (lane IN (SELECT unnest(due))) IS TRUE HAVING count(*) > 0;
    -- Claims read the lanes that have been due the longest. These would soon be all that they read.
    IF filled.put_back_lanes IS NOT NULL THEN
        UPDATE outbox._lane SET due_at = clock_timestamp()
        WHERE ctid = ANY (ARRAY(SELECT tid FROM outbox._lane_rows(for_destination,
                                                                 filled.put_back_lanes)));
    END IF;
    IF filled.expired_lanes IS NOT NULL THEN
        PERFORM outbox._discard_expired_in(for_destination, filled.expired_lanes);
    END IF;
    IF filled.lost IS NOT NULL THEN
        PERFORM outbox._suspend_for_repair(for_destination, filled.lost_lanes, filled.lost);
        busy := filled.lost_lanes;
    END IF;
END $$;
