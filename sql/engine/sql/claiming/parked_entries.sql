-- The oldest entries of each of the lanes, at most "share". A lane whose first entry is in no chunk
-- gives that one alone, as lost.
CREATE FUNCTION outbox._parked_entries(for_destination int, lanes bigint[], share int)
RETURNS TABLE (id bigint, lane bigint, is_lost boolean) LANGUAGE sql STABLE AS $$
SELECT entry.id, l.lane, entry.is_lost
FROM outbox._lane_rows(for_destination, lanes) l,
-- Chunks may overlap. So find an id that the first chunks reach with their share, and read all that
-- begin up to there.
LATERAL (
    SELECT coalesce((
        SELECT reached FROM (
            SELECT max(ids[least(share, cardinality(ids))]) OVER so_far AS reached,
                   sum(cardinality(ids)) OVER so_far AS entries
            FROM outbox._parked
            WHERE (destination_id, lane) = (for_destination, l.lane) AND first_id >= l.first_id
            WINDOW so_far AS (ORDER BY first_id)
        ) chunk WHERE entries >= share LIMIT 1), 9223372036854775807) AS id OFFSET 0) last,
LATERAL (
    (SELECT id, false FROM outbox._parked, unnest(ids[:share]) AS id
     WHERE (destination_id, lane) = (for_destination, l.lane)
       AND first_id >= l.first_id AND first_id <= last.id AND id <= last.id
     ORDER BY id LIMIT share)
    UNION ALL
    SELECT l.first_id, true
    WHERE NOT EXISTS (
        SELECT FROM outbox._parked
        WHERE (destination_id, lane, first_id) = (for_destination, l.lane, l.first_id))
) entry (id, is_lost)
$$;
