-- Parks entries in their lanes; "lanes" and "ids" are parallel arrays. Write the entries' _state
-- rows first, because a lane's due time is taken from the _state of its first entry.
CREATE FUNCTION outbox._park(destination_id int, lanes bigint[], ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._add_to_lanes(destination_id, lanes, outbox._positions_of(ids));
END $$;

-- Removes parked entries from their lanes, and returns the ids that were found there. It locks
-- every lane in "lanes", even a lane from which it removes nothing.
CREATE FUNCTION outbox._unpark(destination_id int, lanes bigint[], ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    positions bigint[] := outbox._positions_of(ids);
    removed bigint[] := outbox._remove_from_lanes(destination_id, lanes, positions);
BEGIN
    RETURN ARRAY(SELECT id FROM unnest(ids, positions) AS entry (id, position)
                 WHERE (position IN (SELECT unnest(removed))) IS TRUE);
END $$;

-- Returns the _ready rows of those of the entries that have one. Each is looked up separately. For
-- a join, a plan that was cached while the table was empty would scan the whole backlog.
CREATE FUNCTION outbox._ready_rows(for_destination int, entry_ids bigint[])
RETURNS TABLE (id bigint, tid tid) LANGUAGE sql STABLE AS $$
SELECT entry.id, ready.ctid
FROM unnest(entry_ids, outbox._positions_of(entry_ids)) AS entry (id, position), LATERAL (
    SELECT ctid FROM outbox._ready
    WHERE (destination_id, id) = (for_destination, entry.position) OFFSET 0) ready
$$;

-- Removes entries from _ready, and returns the ids that were found there.
CREATE FUNCTION outbox._remove_from_ready(for_destination int, entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    removed bigint[];
BEGIN
    WITH gone AS (
        DELETE FROM outbox._ready
        WHERE ctid = ANY (ARRAY(SELECT tid FROM outbox._ready_rows(for_destination, entry_ids)))
        RETURNING id AS position)
    SELECT coalesce(array_agg(outbox._entry_at(position)), '{}') INTO removed FROM gone;
    RETURN removed;
END $$;
