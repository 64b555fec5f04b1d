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
