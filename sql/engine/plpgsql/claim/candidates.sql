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

-- Locks the lanes that have been due the longest, and the untried ones however many retries have
-- been due for longer. Chosen lanes are the only ones, unless NULL.
CREATE FUNCTION outbox._lock_due_lanes(
    for_destination int, cursor outbox._cursor, avoided bigint[], chosen bigint[], room int,
    OUT lanes bigint[], OUT any_untried boolean
) LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    -- Lanes come in the order they fell due. Looking at more than fit lets the oldest entries win.
    most int := greatest(room, 64);
    moment timestamptz := clock_timestamp();
BEGIN
    WITH span AS (
        SELECT first, least(last, moment) AS last
        FROM outbox._due_spans(cursor.due_times, cursor.due_low_water)),
    untried AS (
        SELECT lane FROM span, LATERAL (
            SELECT lane FROM outbox._lane
            WHERE destination_id = for_destination AND due_at BETWEEN span.first AND span.last
              AND untried AND lane NOT IN (SELECT unnest(avoided))
              AND (chosen IS NULL OR lane = ANY (chosen))
            ORDER BY due_at, first_id FOR UPDATE SKIP LOCKED) l
        LIMIT most),
    longest AS (
        SELECT lane FROM span, LATERAL (
            SELECT lane FROM outbox._lane
            WHERE destination_id = for_destination AND due_at BETWEEN span.first AND span.last
              AND lane NOT IN (SELECT unnest(avoided)) AND chosen IS NULL
            ORDER BY due_at, first_id FOR UPDATE SKIP LOCKED) l
        LIMIT most)
    SELECT array_agg(lane), EXISTS (TABLE untried) INTO lanes, any_untried
    FROM (TABLE untried UNION TABLE longest) due;
END $$;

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
