-- Notes each transaction that is older than this one and is running in the snapshot. This one gets
-- an id if it has none. If they are too many, the floor must stay.
CREATE FUNCTION outbox._note_running(
    INOUT writers outbox._writers, seen pg_snapshot, old_low_water bigint, OUT may_move boolean
) LANGUAGE plpgsql AS $$
DECLARE
    -- A snapshot lists only those that began before the latest commit.
    unlisted bigint := pg_snapshot_xmax(seen)::text;
    own bigint := pg_current_xact_id()::text;
BEGIN
    may_move := own - unlisted <= 2000;
    IF may_move THEN
        SELECT writers.xids || array_agg(xid), writers.low_waters || array_agg(old_low_water)
        INTO writers.xids, writers.low_waters
        FROM (SELECT pg_snapshot_xip(seen) AS xid
              UNION ALL SELECT generate_series(unlisted, own - 1)::text::xid8) running
        WHERE xid <> ALL (coalesce(writers.xids, '{}'));
    END IF;
END $$;

-- Strikes off the noted transactions that a snapshot sees ended, and returns their lowest floor.
CREATE FUNCTION outbox._strike_ended(INOUT writers outbox._writers, seen pg_snapshot, OUT lowest bigint)
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    SELECT min(low_water) FILTER (WHERE has_ended),
           array_agg(xid) FILTER (WHERE NOT has_ended),
           array_agg(low_water) FILTER (WHERE NOT has_ended)
    INTO lowest, writers.xids, writers.low_waters
    FROM unnest(writers.xids, writers.low_waters) AS noted (xid, low_water),
         pg_visible_in_snapshot(xid, seen) AS has_ended;
END $$;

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
