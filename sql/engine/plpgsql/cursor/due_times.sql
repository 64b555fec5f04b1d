-- The ranges of due times that a cursor must scan, ascending: each of the single times, and then
-- everything from the low-water mark on.
CREATE FUNCTION outbox._due_spans(times timestamptz[], low_water timestamptz)
RETURNS TABLE (first timestamptz, last timestamptz) LANGUAGE sql IMMUTABLE AS $$
SELECT first, CASE WHEN first = low_water THEN 'infinity' ELSE first END
FROM unnest(times || low_water) AS first
$$;

-- Returns the time at which the earliest lane is or will be due, as the caller's snapshot sees it.
--
-- The index of due times collects dead rows, as _ready does, so this function keeps a low-water
-- mark for it in the same way (see low_water.sql). A lane that stays overdue would pin the mark. So
-- the mark may pass a few lanes, whose due times the cursor then remembers one by one. Without the
-- mark, a claim behind 30,000 dead lanes takes 7.5 ms instead of 1.9.
--
-- The mark relies on the clock: no transaction makes a lane due before the transaction got its xid.
-- In case the clock is set back, the mark stays a second behind it and is reset every minute. A
-- lane that the mark hides is delivered late, but never out of order.
CREATE FUNCTION outbox._first_due(
    for_destination int, INOUT cursor outbox._cursor, OUT due timestamptz
) LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
    most_passed CONSTANT int := 16;
    seen pg_snapshot := pg_current_snapshot();
    reached timestamptz := transaction_timestamp() - interval '1 second';
    old_low_water timestamptz;
    times timestamptz[];
    noted record;
BEGIN
    IF (clock_timestamp() BETWEEN cursor.due_low_water AND cursor.due_low_water_until)
       IS NOT TRUE THEN
        cursor.due_low_water := 'epoch';
        cursor.due_times := NULL;
        cursor.due_low_water_until := clock_timestamp() + interval '1 minute';
    END IF;
    -- A transaction that is not noted yet began after the mark had got here. Noting it with the mark
    -- that is pulled back below would keep the mark there for as long as the server is busy.
    old_low_water := cursor.due_low_water;
    IF (cursor.due_writers).xids IS NOT NULL THEN
        noted := outbox._strike_ended(cursor.due_writers, seen);
        cursor.due_writers := noted.writers;
        cursor.due_low_water := least(cursor.due_low_water, to_timestamp(noted.lowest));
        cursor.due_times := ARRAY(SELECT at FROM unnest(cursor.due_times) AS at
                                WHERE at < cursor.due_low_water);
    END IF;
    times := ARRAY(
        SELECT due_at FROM outbox._due_spans(cursor.due_times, cursor.due_low_water) span, LATERAL (
            SELECT due_at FROM outbox._lane
            WHERE destination_id = for_destination AND due_at BETWEEN span.first AND span.last
            ORDER BY due_at LIMIT most_passed) l
        LIMIT most_passed);
    due := times[1];

    -- Moving the mark uses up an xid, which an idle worker should not do. Only claims leave dead
    -- rows, so the mark moves only if there has been a claim since it last moved. The newest
    -- lease's number tells that, because it is the claim's time in microseconds.
    reached := least(reached, times[most_passed]);
    IF reached < cursor.due_low_water + interval '0.5 s'
       OR cursor.due_low_water > to_timestamp(cursor.lease_low_water / 1e6) THEN
        RETURN;
    END IF;
    noted := outbox._note_running(cursor.due_writers, seen,
                                  floor(date_part('epoch', old_low_water))::bigint);
    IF noted.may_move THEN
        cursor.due_writers := noted.writers;
        cursor.due_times := ARRAY(SELECT DISTINCT at FROM unnest(times) AS at
                                WHERE at < reached ORDER BY at);
        cursor.due_low_water := reached;
    END IF;
END $$;
