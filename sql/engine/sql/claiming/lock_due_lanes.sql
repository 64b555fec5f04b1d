-- Locks the lanes that have been due the longest, and the untried ones however many retries have
-- been due for longer. None is due before "since". Chosen lanes are the only ones, unless NULL.
CREATE FUNCTION outbox._lock_due_lanes(
    for_destination int, since timestamptz, avoided bigint[], chosen bigint[], room int,
    OUT lanes bigint[], OUT any_untried boolean
) LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    -- Lanes come in the order they fell due. Looking at more than fit lets the oldest entries win.
    most int := greatest(room, 64);
    moment timestamptz := clock_timestamp();
BEGIN
    IF (since <= moment) IS NOT TRUE THEN
        RETURN;
    END IF;
    WITH untried AS (
        SELECT lane FROM outbox._lane
        WHERE destination_id = for_destination AND due_at BETWEEN since AND moment AND untried
          AND lane NOT IN (SELECT unnest(avoided)) AND (chosen IS NULL OR lane = ANY (chosen))
        ORDER BY due_at, first_id LIMIT most FOR UPDATE SKIP LOCKED),
    longest AS (
        SELECT lane FROM outbox._lane
        WHERE destination_id = for_destination AND due_at BETWEEN since AND moment
          AND lane NOT IN (SELECT unnest(avoided)) AND chosen IS NULL
        ORDER BY due_at, first_id LIMIT most FOR UPDATE SKIP LOCKED)
    SELECT array_agg(lane), EXISTS (TABLE untried) INTO lanes, any_untried
    FROM (TABLE untried UNION TABLE longest) due;
END $$;
