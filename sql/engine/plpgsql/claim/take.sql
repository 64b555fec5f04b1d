-- Whether these ascending entries are all stored, and no larger together than max_bytes.
CREATE FUNCTION outbox._fits(ids bigint[], max_bytes int) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint := ids[1];
    last_id bigint := ids[cardinality(ids)];
BEGIN
    -- What holds for their whole range holds for them, and a step costs less than a descent.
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

-- Deletes all of these ready rows, or none if a transaction has touched one. Locking them first
-- would cost as much again.
CREATE FUNCTION outbox._try_delete_ready(tids tid[]) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '1 ms' AS $$
DECLARE
    deleted int;
BEGIN
    -- The timeout is for a row that somebody takes between the look at xmax and the deletion.
    DELETE FROM outbox._ready WHERE ctid = ANY (tids) AND xmax = '0';
    GET DIAGNOSTICS deleted = ROW_COUNT;
    IF deleted < cardinality(tids) THEN
        RAISE lock_not_available;
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Takes a batch from a window of ready rows and from locked lanes, of which none has a ready row
-- in that window. Returns as busy the lanes that stood in its way, if it is worth another round.
CREATE FUNCTION outbox._take(
    for_destination int, ready outbox._window, due bigint[], any_untried boolean,
    room int, max_bytes int, per_key int, is_probe boolean, INOUT is_retry_turn boolean,
    OUT batch outbox._batch, OUT busy bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ready.ids[:room];
    lanes bigint[] := ready.lanes[:room];
    tids tid[] := ready.tids[:room];
    free record;
    contested boolean;
    filled record;
BEGIN
    IF ids IS NULL AND due IS NULL THEN
        RETURN;
    END IF;
    -- Hashing costs a third of the sort below, and this is the relay's claim during a drain.
    IF per_key = 1 THEN
        SELECT array_agg(ready.ids[place]), array_agg(lane), array_agg(ready.tids[place])
        INTO ids, lanes, tids
        FROM (SELECT lane, min(place)::int AS place
              FROM unnest(ready.lanes) WITH ORDINALITY AS entry (lane, place)
              GROUP BY lane ORDER BY 2 LIMIT room) head;
    ELSIF per_key IS NOT NULL THEN
        SELECT array_agg(id), array_agg(lane), array_agg(tid) INTO ids, lanes, tids
        FROM (SELECT * FROM (
                  SELECT *, row_number() OVER (PARTITION BY lane ORDER BY id) AS place
                  FROM unnest(ready.ids, ready.lanes, ready.tids) AS entry (id, lane, tid)) entry
              WHERE place <= per_key ORDER BY id LIMIT room) allowed;
    END IF;

    -- Usually no key is in trouble, everything fits, and nobody else wants a row.
    IF due IS NULL AND outbox._fits(ids, max_bytes) THEN
        IF outbox._try_delete_ready(tids) THEN
            batch := ROW(NULL, NULL, ids, lanes, NULL);
            is_retry_turn := false;
            RETURN;
        END IF;
    END IF;

    IF cardinality(tids) > (SELECT count(*) FROM (SELECT FROM outbox._ready WHERE ctid = ANY (tids)
                                                  FOR UPDATE SKIP LOCKED) locked) THEN
        SELECT array_agg(id) AS ids, array_agg(lane) AS lanes, array_agg(tid) AS tids INTO free
        FROM outbox._lock_ready(ids, lanes, tids) WHERE is_free;
        IF EXISTS (SELECT unnest(lanes) EXCEPT SELECT unnest(free.lanes)) THEN
            -- A window that has grown has met obstacles before, and an operator may have far more.
            busy := outbox._busy_lanes(
                for_destination, ready.first_id,
                CASE WHEN cardinality(ready.ids) <= room THEN ready.last_id END);
            RETURN;
        END IF;
        SELECT free.ids, free.lanes, free.tids INTO ids, lanes, tids;
    END IF;

    contested := NOT is_probe AND due IS NOT NULL AND (any_untried OR ids IS NOT NULL);
    IF cardinality(due) > 1 THEN
        due := outbox._lanes_to_read(for_destination, due, ids[1], is_retry_turn OR NOT contested);
    END IF;
    filled := outbox._fill_batch(for_destination, ids, lanes, due, ready.last_id, room, max_bytes,
                                 per_key, contested, is_retry_turn);
    batch := filled.batch;
    is_retry_turn := filled.is_retry_turn;
    DELETE FROM outbox._ready
    WHERE ctid = ANY (tids) AND (id IN (SELECT unnest(batch.ids))) IS TRUE;
    PERFORM outbox._unpark(for_destination, array_agg(lane), array_agg(id))
    FROM unnest(batch.ids, batch.lanes) AS entry (id, lane)
    WHERE (lane IN (SELECT unnest(due))) IS TRUE HAVING count(*) > 0;
    IF filled.lost IS NOT NULL THEN
        PERFORM outbox._suspend_for_repair(for_destination, filled.lost_lanes, filled.lost);
        busy := filled.lost_lanes;
    END IF;
END $$;
