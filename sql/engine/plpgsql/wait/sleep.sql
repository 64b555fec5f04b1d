-- Sleeps until any transaction on the server has ended since the snapshot "seen", and returns true.
-- Returns false if the time "until" comes first.
--
-- It polls pg_current_snapshot(), which costs far less than checking for work. Each pause is a
-- quarter of the time that has passed from "since" on, within the bounds below.
CREATE FUNCTION outbox._sleep(seen text, until timestamptz, since timestamptz) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    shortest CONSTANT interval := '1 ms';
    longest CONSTANT interval := '50 ms';
    moment timestamptz := clock_timestamp();
BEGIN
    -- Also stop if the clock is set back, which would otherwise prolong the sleep.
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

-- The long poll of exchange. Sleeps until the destination has a ready row, even a row behind a
-- lease. It ends sooner if "patience" runs out, or if the earliest lane known at the start falls
-- due.
CREATE FUNCTION outbox._long_poll(for_destination int, patience interval) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
    first_due record := outbox._first_due(for_destination, outbox._load_cursor(for_destination));
    until timestamptz := least(started + patience, first_due.due);
    cursor outbox._cursor := first_due.cursor;
    seen text;
BEGIN
    -- A fence of zero keeps the low-water mark from moving. The claim that follows will move it.
    cursor.fence := 0;
    LOOP
        seen := pg_current_snapshot();
        EXIT WHEN (outbox._first_ready(for_destination, cursor)).first_id IS NOT NULL;
        EXIT WHEN NOT outbox._sleep(seen, until, started);
    END LOOP;
END $$;
