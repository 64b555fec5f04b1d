-- The first rows of _ready outside the avoided lanes: as many as wanted, up to an id, and among the
-- first "reach" unless that is NULL.
-- It is STABLE, so that the floor and the rows come from one snapshot.
CREATE FUNCTION outbox._scan_ready(
    for_destination int, INOUT cursor outbox._cursor, to_id bigint, avoided bigint[],
    chosen bigint[], wanted int, reach int, OUT ready outbox._window
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    beginning record := outbox._first_ready(for_destination, cursor);
    ids bigint[];
    lanes bigint[];
    tids tid[];
    last_id bigint;
    parked_lanes bigint[];
BEGIN
    cursor := beginning.cursor;
    IF beginning.first_id IS NOT NULL THEN
        SELECT array_agg(id), array_agg(lane), array_agg(tid) INTO ids, lanes, tids
        FROM (SELECT * FROM (
                  SELECT id, lane, ctid AS tid FROM outbox._ready
                  WHERE destination_id = for_destination AND id BETWEEN beginning.first_id AND to_id
                  ORDER BY id LIMIT reach) near
              WHERE lane NOT IN (SELECT unnest(avoided))
                AND (chosen IS NULL OR lane IN (SELECT unnest(chosen)))
              LIMIT wanted) free;
        last_id := ids[wanted];
        IF last_id IS NULL AND reach IS NOT NULL THEN
            SELECT id INTO last_id FROM outbox._ready
            WHERE destination_id = for_destination AND id BETWEEN beginning.first_id AND to_id
            ORDER BY id OFFSET reach - 1 LIMIT 1;
        END IF;
        parked_lanes := outbox._parked_among(for_destination, lanes);
    END IF;
    ready := ROW(ids, lanes, tids, beginning.first_id, coalesce(last_id, to_id),
                 last_id IS NOT NULL AND ids[wanted] IS NULL, parked_lanes);
END $$;
