-- Parks the ready rows of some lanes within a range of ids, and waits for nobody. Returns how
-- many, and the lanes that another transaction is changing.
CREATE FUNCTION outbox._park_ready(
    for_destination int, wanted bigint[], from_id bigint, to_id bigint,
    OUT parked int, OUT busy bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    found_rows record;
    free tid[];
    leaving record;
BEGIN
    SELECT array_agg(id) AS ids, array_agg(lane) AS lanes, array_agg(ctid) AS tids INTO found_rows
    FROM outbox._ready
    WHERE destination_id = for_destination AND id BETWEEN from_id AND to_id
      AND (lane IN (SELECT unnest(wanted))) IS TRUE;
    busy := outbox._try_lock_lanes(for_destination,
                                   ARRAY(SELECT DISTINCT unnest(found_rows.lanes)));
    -- An application that cancels a ready entry locks its row, and not its lane.
    SELECT array_agg(tid) FILTER (WHERE is_free AND lane NOT IN (SELECT unnest(busy))),
           busy || array_agg(DISTINCT lane) FILTER (WHERE NOT is_free)
    INTO free, busy
    FROM outbox._lock_ready(found_rows.ids, found_rows.lanes, found_rows.tids);
    WITH gone AS (DELETE FROM outbox._ready WHERE ctid = ANY (free) RETURNING id, lane)
    SELECT array_agg(lane) AS lanes, array_agg(id) AS ids INTO leaving FROM gone;
    PERFORM outbox._park(for_destination, leaving.lanes, leaving.ids);
    parked := coalesce(cardinality(leaving.ids), 0);
END $$;
