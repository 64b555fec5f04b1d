-- Records each lane's first entry in _lane, creating the lane's row if need be. That entry's _state
-- decides when the lane is due. A lane whose element of first_ids is NULL is deleted. With
-- only_if_older, an existing lane changes only if the given entry is older than its first entry.
--
-- Lanes are locked in ascending order, to avoid deadlocks.
CREATE FUNCTION outbox._set_heads(
    for_destination int, lanes bigint[], first_ids bigint[], only_if_older boolean
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    emptied bigint[];
BEGIN
    INSERT INTO outbox._lane AS l (lane, first_id, due_at, destination_id, untried)
    SELECT head.lane, head.id,
           CASE WHEN s.holds IS NOT TRUE THEN greatest(s.next_attempt_at, moment) END,
           for_destination, s.id IS NULL
    FROM unnest(lanes, first_ids) AS head (lane, id)
    LEFT JOIN LATERAL (
        SELECT * FROM outbox._state WHERE id = (SELECT outbox._entry_at(head.id)) OFFSET 0
    ) s ON true
    WHERE head.id IS NOT NULL ORDER BY head.lane
    ON CONFLICT (destination_id, lane) DO UPDATE
    SET first_id = excluded.first_id, due_at = excluded.due_at, untried = excluded.untried
    WHERE excluded.first_id < l.first_id OR NOT only_if_older;

    IF array_position(first_ids, NULL) IS NOT NULL THEN
        emptied := ARRAY(SELECT lane FROM unnest(lanes, first_ids) AS head (lane, id)
                         WHERE id IS NULL);
        DELETE FROM outbox._lane
        WHERE ctid = ANY (ARRAY(SELECT tid FROM outbox._lane_rows(for_destination, emptied)));
    END IF;
END $$;

-- Removes entries from their lanes' chunks, and returns the positions that were found there. A
-- chunk is a row of _parked, with an ascending array of positions. The caller must have locked the
-- lanes.
CREATE FUNCTION outbox._remove_from_chunks(
    for_destination int, lanes bigint[], positions bigint[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    removed bigint[];
BEGIN
    WITH changed AS MATERIALIZED (
        SELECT chunk.tid, front.leaving, front.staying || chunk.ids[chunk.upto + 1:] AS ids
        FROM (SELECT lane, max(id) AS last_id
              FROM unnest(lanes, positions) AS entry (lane, id) GROUP BY lane) wanted,
        -- A claim removes a few ids from the front of many chunks. So only the front of a chunk, up
        -- to position "upto", is searched. The rest of the array is copied as a slice.
        LATERAL (
            SELECT ctid AS tid, ids, width_bucket(wanted.last_id, ids) AS upto FROM outbox._parked
            WHERE (destination_id, lane) = (for_destination, wanted.lane)
              AND first_id <= wanted.last_id
              AND first_id >= (SELECT first_id FROM outbox._lane
                               WHERE (destination_id, lane) = (for_destination, wanted.lane))
            OFFSET 0) chunk,
        LATERAL (
            SELECT array_agg(id) FILTER (WHERE leaves) AS leaving,
                   array_agg(id) FILTER (WHERE NOT leaves) AS staying
            FROM (SELECT id, (id IN (SELECT unnest(positions))) IS TRUE AS leaves
                  FROM unnest(chunk.ids[1:chunk.upto]) AS id OFFSET 0) entry) front
        WHERE front.leaving IS NOT NULL),
    emptied AS (
        DELETE FROM outbox._parked
        WHERE ctid = ANY (ARRAY(SELECT tid FROM changed WHERE ids = '{}'))),
    shortened AS (
        UPDATE outbox._parked p SET ids = changed.ids, first_id = changed.ids[1]
        FROM changed WHERE p.ctid = changed.tid AND changed.ids <> '{}')
    SELECT coalesce(array_agg(id), '{}') INTO removed FROM changed, unnest(leaving) AS id;
    RETURN removed;
END $$;
