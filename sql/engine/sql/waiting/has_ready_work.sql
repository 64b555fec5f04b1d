-- Whether a claim could take or park a ready row, and the lanes whose ready rows are busy.
CREATE FUNCTION outbox._has_ready_work(
    for_destination int, INOUT cursor outbox._cursor, leased bigint[],
    OUT has_work boolean, OUT busy bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    -- So many rows behind leases are worth parking. A claim passes fewer than this.
    most_passed CONSTANT int := 50000;
    scanned record := outbox._scan_ready(for_destination, cursor, cursor.next_fence, leased, NULL, 1,
                                         most_passed);
    ready outbox._window := scanned.ready;
    candidates bigint[];
BEGIN
    cursor := scanned.cursor;
    has_work := ready.ids IS NOT NULL OR ready.crowded;
    IF NOT has_work OR (ready.parked_lanes IS NULL AND EXISTS (
            SELECT FROM outbox._ready WHERE ctid = ready.tids[1] AND xmax = '0')) THEN
        RETURN;
    END IF;
    -- Only an obstacle at the very front is worth reading the whole backlog for.
    PERFORM FROM outbox._ready WHERE ctid = ready.tids[1] FOR UPDATE SKIP LOCKED;
    IF FOUND AND outbox._try_lock_lanes(for_destination, ready.lanes) = '{}' THEN
        RETURN;
    ELSIF ready.crowded AND outbox._try_lock_lanes(for_destination, ARRAY(
        SELECT lane FROM outbox._ready
        WHERE (destination_id, id) = (for_destination, ready.first_id))) = '{}' THEN
        RETURN;
    END IF;
    busy := outbox._busy_lanes(for_destination, ready.first_id, NULL);
    candidates := ARRAY(
        SELECT DISTINCT lane FROM outbox._ready
        WHERE destination_id = for_destination AND id >= ready.first_id
          AND lane NOT IN (SELECT unnest(busy || CASE WHEN NOT ready.crowded THEN leased END)));
    has_work := EXISTS (
        SELECT FROM unnest(candidates) AS lane
        WHERE outbox._try_lock_lanes(for_destination, ARRAY[lane]) = '{}');
END $$;
