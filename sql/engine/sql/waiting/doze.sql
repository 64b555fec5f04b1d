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
