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
        seen := outbox._listen();
        EXIT WHEN (outbox._first_ready(for_destination, cursor)).first_id IS NOT NULL;
        EXIT WHEN NOT outbox._sleep(seen, until, started);
    END LOOP;
END $$;
