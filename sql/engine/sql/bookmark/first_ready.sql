-- The lowest id in _ready that the caller's snapshot sees. It moves the floor up to there.
--
-- A transaction that is still running may commit rows below the new floor. So it is noted with the
-- old floor, and once it has ended, one scan begins there.
CREATE FUNCTION outbox._first_ready(
    for_destination int, INOUT mark outbox._bookmark, OUT first_id bigint
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Moving the floor costs a transaction id, and more time than stepping over a few dead rows.
    least_gain CONSTANT int := 64;
    most_noted CONSTANT int := 2000;
    seen pg_snapshot := pg_current_snapshot();
    passed bigint := coalesce(pg_sequence_last_value('outbox._high_water'), 0);
    old_floor bigint := least(mark.floor, passed + 1);
    start bigint := old_floor;
    reached bigint;
    unseen bigint := pg_snapshot_xmax(seen)::text;
    own bigint;
BEGIN
    IF mark.xids IS NOT NULL THEN
        SELECT least(start, min(floor) FILTER (WHERE has_ended)),
               array_agg(xid) FILTER (WHERE NOT has_ended),
               array_agg(floor) FILTER (WHERE NOT has_ended)
        INTO start, mark.xids, mark.floors
        FROM unnest(mark.xids, mark.floors) AS noted (xid, floor),
             pg_visible_in_snapshot(xid, seen) AS has_ended;
    END IF;
    SELECT id INTO first_id FROM outbox._ready
    WHERE destination_id = for_destination AND id >= start ORDER BY id LIMIT 1;
    mark.floor := least(old_floor, first_id);

    reached := least(first_id, mark.fence + 1);
    IF reached - old_floor < least_gain THEN
        RETURN;
    END IF;
    own := pg_current_xact_id()::text;
    IF own - unseen > most_noted THEN
        RETURN;
    END IF;
    -- A snapshot lists only those that began before the latest commit.
    SELECT mark.xids || array_agg(xid), mark.floors || array_agg(old_floor)
    INTO mark.xids, mark.floors
    FROM (SELECT pg_snapshot_xip(seen) AS xid
          UNION ALL SELECT generate_series(unseen, own - 1)::text::xid8) running
    WHERE xid <> ALL (coalesce(mark.xids, '{}'));
    IF reached - 1 > passed THEN
        PERFORM setval('outbox._high_water', mark.fence);
    END IF;
    mark.floor := reached;
END $$;
