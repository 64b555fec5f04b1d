-- Scans _ready from the low-water mark up to to_id, and returns the first "wanted" rows that are
-- not in an avoided lane. Unless "chosen" is NULL, only rows of the chosen lanes are returned.
-- Unless "most_read" is NULL, at most that many rows are examined, including the rows that are
-- passed over.
--
-- The function is STABLE, so that the low-water mark and the rows come from one snapshot.
CREATE FUNCTION outbox._scan_ready(
    for_destination int, INOUT cursor outbox._cursor, to_id bigint, avoided bigint[],
    chosen bigint[], wanted int, most_read int, OUT ready outbox._window
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    beginning record := outbox._first_ready(for_destination, cursor);
    -- Both queries must count the same rows, or last_id could lie beyond those examined.
    moment timestamptz := clock_timestamp();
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
                    AND NOT outbox._has_expired(expires_at, moment)
                  ORDER BY id LIMIT most_read) near
              WHERE lane NOT IN (SELECT unnest(avoided))
                AND (chosen IS NULL OR lane IN (SELECT unnest(chosen)))
              LIMIT wanted) free;
        last_id := ids[wanted];
        IF last_id IS NULL AND most_read IS NOT NULL THEN
            SELECT id INTO last_id FROM outbox._ready
            WHERE destination_id = for_destination AND id BETWEEN beginning.first_id AND to_id
              AND NOT outbox._has_expired(expires_at, moment)
            ORDER BY id OFFSET most_read - 1 LIMIT 1;
        END IF;
        parked_lanes := outbox._parked_among(for_destination, lanes);
    END IF;
    ready := ROW(ids, lanes, tids, beginning.first_id, coalesce(last_id, to_id),
                 last_id IS NOT NULL AND ids[wanted] IS NULL, parked_lanes);
END $$;

-- Returns one row for each entry that a lane can give a batch: at least one, and at most "most".
CREATE FUNCTION outbox._expected_of(for_destination int, wanted bigint, head bigint, most int)
RETURNS SETOF int LANGUAGE sql STABLE AS $$
SELECT 1 UNION ALL (
    SELECT 1 FROM outbox._parked, generate_series(1, least(cardinality(ids), most))
    WHERE (destination_id, lane) = (for_destination, wanted) AND first_id >= head AND most > 1
    OFFSET 1 LIMIT greatest(most - 1, 0))
$$;

-- Locks and returns due lanes, skipping the avoided lanes and those that others have locked. It
-- takes the lanes that have been due the longest. It separately takes lanes whose first entry is
-- untried, so that no number of older retries can hide them; any_untried says whether it found any.
-- Unless "chosen" is NULL, it takes only untried lanes that are among the chosen.
--
-- Taking from a lane costs as much as taking several entries. So it stops once the lanes have
-- enough entries for the batch, at no more than per_key for each.
CREATE FUNCTION outbox._lock_due_lanes(
    for_destination int, cursor outbox._cursor, avoided bigint[], chosen bigint[], room int,
    per_key int, OUT lanes bigint[], OUT any_untried boolean
) LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    -- Lanes are read by due time, but a batch is filled by id. Reading more lanes than a small
    -- batch has room for gives the oldest entries a chance to be chosen.
    fewest_lanes CONSTANT int := 64;
    most int := greatest(room, fewest_lanes);
    most_of_lane int := least(room / fewest_lanes, per_key, CASE WHEN chosen IS NOT NULL THEN 1 END);
    moment timestamptz := clock_timestamp();
BEGIN
    WITH span AS (
        SELECT first, least(last, moment) AS last
        FROM outbox._due_spans(cursor.due_times, cursor.due_low_water)),
    untried AS (
        SELECT lane FROM span, LATERAL (
            SELECT lane, first_id FROM outbox._lane
            WHERE destination_id = for_destination AND due_at BETWEEN span.first AND span.last
              AND untried AND lane NOT IN (SELECT unnest(avoided))
              AND (chosen IS NULL OR lane = ANY (chosen)) AND NOT outbox._is_taken_back(first_id)
            ORDER BY due_at, first_id FOR UPDATE SKIP LOCKED) l,
            outbox._expected_of(for_destination, lane, first_id, most_of_lane)
        LIMIT most),
    longest AS (
        SELECT lane FROM span, LATERAL (
            SELECT lane, first_id FROM outbox._lane
            WHERE destination_id = for_destination AND due_at BETWEEN span.first AND span.last
              AND lane NOT IN (SELECT unnest(avoided)) AND chosen IS NULL
              AND NOT outbox._is_taken_back(first_id)
            ORDER BY due_at, first_id FOR UPDATE SKIP LOCKED) l,
            outbox._expected_of(for_destination, lane, first_id, most_of_lane)
        LIMIT most)
    SELECT array_agg(lane), EXISTS (TABLE untried) INTO lanes, any_untried
    FROM (TABLE untried UNION TABLE longest) due;
END $$;

-- Returns the oldest parked entries of each of the lanes, at most "share" for a lane. If no chunk
-- (row of _parked) starts with a lane's first entry, the lane is damaged. That entry is then
-- returned with is_lost set, and _fill_batch takes nothing from the lane.
CREATE FUNCTION outbox._parked_entries(for_destination int, lanes bigint[], share int)
RETURNS TABLE (id bigint, lane bigint, is_lost boolean) LANGUAGE sql STABLE AS $$
SELECT entry.id, l.lane, entry.is_lost
FROM outbox._lane_rows(for_destination, lanes) l,
-- The id ranges of a lane's chunks may overlap, so the oldest entries need not all be in the first
-- chunks. First find an id such that the first chunks have "share" entries up to that id. Then read
-- every chunk that begins at or below it.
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
    (SELECT id, false FROM outbox._parked, unnest(ids[1:share]) AS id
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
