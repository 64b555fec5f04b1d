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
