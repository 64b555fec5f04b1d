-- The lowest id in _ready that the caller's snapshot sees. It moves the floor up to there.
CREATE FUNCTION outbox._first_ready(
    for_destination int, INOUT mark outbox._bookmark, OUT first_id bigint
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Moving the floor costs a transaction id, and more time than stepping over a few dead rows.
    least_gain CONSTANT int := 64;
    seen pg_snapshot := pg_current_snapshot();
    passed bigint := coalesce(pg_sequence_last_value('outbox._high_water'), 0);
    old_floor bigint := least(mark.floor, passed);
    start bigint := old_floor;
    reached bigint;
    noted record;
BEGIN
    IF (mark.notes).xids IS NOT NULL THEN
        noted := outbox._recall(mark.notes, seen);
        mark.notes := noted.notes;
        start := least(start, noted.lowest);
    END IF;
    SELECT id INTO first_id FROM outbox._ready
    WHERE destination_id = for_destination AND id >= start ORDER BY id LIMIT 1;
    mark.floor := least(old_floor, first_id);

    reached := least(first_id, mark.fence);
    IF reached - old_floor < least_gain THEN
        RETURN;
    END IF;
    noted := outbox._note_running(mark.notes, seen, old_floor);
    IF noted.may_move THEN
        PERFORM setval('outbox._high_water', mark.fence) WHERE reached > passed;
        mark.notes := noted.notes;
        mark.floor := reached;
    END IF;
END $$;
