-- Locks lanes in one order and gives each its first entry, which says when it is due. A lane with
-- NULL for that is removed.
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
    LEFT JOIN LATERAL (SELECT * FROM outbox._state WHERE id = head.id OFFSET 0) s ON true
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
