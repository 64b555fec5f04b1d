-- Returns those of the given lanes that have parked entries, or NULL if none has.
CREATE FUNCTION outbox._parked_among(for_destination int, lanes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Reading this many bytes of _lane, dead rows included, costs about as much as looking up one
    -- lane. While the table is small, one pass over it is therefore cheaper than the lookups.
    bytes_for_a_lane CONSTANT int := 512;
BEGIN
    IF pg_relation_size('outbox._lane') <= bytes_for_a_lane * cardinality(lanes) THEN
        RETURN (SELECT array_agg(lane) FROM outbox._lane
                WHERE destination_id = for_destination
                  AND (lane IN (SELECT unnest(lanes))) IS TRUE);
    END IF;
    RETURN (SELECT array_agg(lane) FROM outbox._lane_rows(for_destination, lanes));
END $$;

-- Parks the ready rows of the wanted lanes within a range of ids, without waiting for any lock.
-- Returns how many rows it parked, and the lanes that another transaction is changing.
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
      AND (lane IN (SELECT unnest(wanted))) IS TRUE AND NOT outbox._has_expired(expires_at);
    busy := outbox._try_lock_lanes(for_destination,
                                   ARRAY(SELECT DISTINCT unnest(found_rows.lanes)));
    -- The locks on the lanes are not enough: an application that cancels a ready entry locks the
    -- entry's row in _ready, and not its lane.
    SELECT array_agg(tid) FILTER (WHERE is_free AND lane NOT IN (SELECT unnest(busy))),
           busy || array_agg(DISTINCT lane) FILTER (WHERE NOT is_free)
    INTO free, busy
    FROM outbox._lock_ready(found_rows.ids, found_rows.lanes, found_rows.tids);
    WITH gone AS (DELETE FROM outbox._ready WHERE ctid = ANY (free) RETURNING id, lane)
    SELECT array_agg(lane) AS lanes, array_agg(id) AS ids INTO leaving FROM gone;
    PERFORM outbox._add_to_lanes(for_destination, leaving.lanes, leaving.ids);
    parked := coalesce(cardinality(leaving.ids), 0);
END $$;

-- Suspends the lanes of lost entries, which are queued but missing from _message or from their
-- lane's chunks. Each such lane is left with no due time until it is repaired. Otherwise claims
-- would either overtake the lost entry, or try it again and again.
CREATE FUNCTION outbox._suspend_for_repair(for_destination int, lanes bigint[], lost bigint[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint;
BEGIN
    PERFORM outbox._park_ready(for_destination, lanes, min(id), max(id)) FROM unnest(lost) AS id;
    FOR entry_id IN
        UPDATE outbox._lane SET due_at = NULL
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM outbox._lane
            WHERE destination_id = for_destination AND lane = ANY (lanes) AND first_id = ANY (lost)
            FOR UPDATE SKIP LOCKED))
        RETURNING outbox._entry_at(first_id)
    LOOP
        RAISE WARNING 'entry % of the outbox is damaged, and its key waits; see outbox.check()',
            entry_id;
    END LOOP;
END $$;
