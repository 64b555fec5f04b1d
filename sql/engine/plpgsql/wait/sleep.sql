-- Sleeps until any transaction of the server has ended since the snapshot; false if none has.
-- That costs far less to find out than whether there is work. The pauses grow from "since" on.
CREATE FUNCTION outbox._sleep(seen text, until timestamptz, since timestamptz) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    shortest CONSTANT interval := '1 ms';
    longest CONSTANT interval := '50 ms';
    moment timestamptz := clock_timestamp();
BEGIN
    -- The clock may be set back meanwhile.
    WHILE moment < until AND moment >= since LOOP
        PERFORM pg_sleep(date_part('epoch', least(
            greatest((moment - since) / 4, shortest), longest, until - moment)));
        IF pg_current_snapshot()::text <> seen THEN
            RETURN true;
        END IF;
        moment := clock_timestamp();
    END LOOP;
    RETURN false;
END $$;

-- Sleeps until the destination has an entry, even one behind a lease.
CREATE FUNCTION outbox._long_poll(for_destination int, patience interval) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
    first_due record := outbox._first_due(for_destination, outbox._load_cursor(for_destination));
    until timestamptz := least(started + patience, first_due.due);
    cursor outbox._cursor := first_due.cursor;
    seen text;
BEGIN
    -- The claim that follows moves the floor.
    cursor.fence := 0;
    LOOP
        seen := pg_current_snapshot();
        EXIT WHEN (outbox._first_ready(for_destination, cursor)).first_id IS NOT NULL;
        EXIT WHEN NOT outbox._sleep(seen, until, started);
    END LOOP;
END $$;
