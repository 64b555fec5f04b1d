-- Parks the ready rows of some lanes within a range of ids, and waits for nobody. Returns how
-- many, and the lanes that another transaction is changing.
CREATE FUNCTION outbox._park_ready(
    for_destination int, wanted bigint[], from_id bigint, to_id bigint,
    OUT parked int, OUT busy bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    found_rows record;
    leaving record;
BEGIN
    SELECT array_agg(ctid) AS tids, array_agg(DISTINCT lane) AS lanes INTO found_rows
    FROM (SELECT ctid, lane FROM outbox._ready
          WHERE destination_id = for_destination AND id BETWEEN from_id AND to_id
            AND (lane IN (SELECT unnest(wanted))) IS TRUE) waiting;
    busy := outbox._try_lock_lanes(for_destination, found_rows.lanes);
    -- Whoever else removes a ready row has its lane, so none of these rows is locked.
    WITH gone AS (
        DELETE FROM outbox._ready
        WHERE ctid = ANY (found_rows.tids) AND lane NOT IN (SELECT unnest(busy)) RETURNING id, lane)
    SELECT array_agg(lane) AS lanes, array_agg(id) AS ids INTO leaving FROM gone;
    PERFORM outbox._park(for_destination, leaving.lanes, leaving.ids);
    parked := coalesce(cardinality(leaving.ids), 0);
END $$;
