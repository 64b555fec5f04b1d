-- The lowest id in _ready that the caller's snapshot sees. It moves the floor up to there.
CREATE FUNCTION outbox._first_ready(
    for_destination int, INOUT cursor outbox._cursor, OUT first_id bigint
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Moving the floor costs a transaction id, and more time than stepping over a few dead rows.
    least_gain CONSTANT int := 64;
    seen pg_snapshot := pg_current_snapshot();
    passed bigint := coalesce(pg_sequence_last_value('outbox._high_water'), 0);
    old_low_water bigint := least(cursor.low_water, passed);
    start bigint := old_low_water;
    reached bigint;
    noted record;
BEGIN
    IF (cursor.writers).xids IS NOT NULL THEN
        noted := outbox._strike_ended(cursor.writers, seen);
        cursor.writers := noted.writers;
        start := least(start, noted.lowest);
    END IF;
    SELECT id INTO first_id FROM outbox._ready
    WHERE destination_id = for_destination AND id >= start ORDER BY id LIMIT 1;
    cursor.low_water := least(old_low_water, first_id);

    reached := least(first_id, cursor.fence);
    IF reached - old_low_water < least_gain THEN
        RETURN;
    END IF;
    noted := outbox._note_running(cursor.writers, seen, old_low_water);
    IF noted.may_move THEN
        PERFORM setval('outbox._high_water', cursor.fence) WHERE reached > passed;
        cursor.writers := noted.writers;
        cursor.low_water := reached;
    END IF;
END $$;
