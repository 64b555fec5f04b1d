-- The spans of due times that a bookmark has left to look at, ascending.
CREATE FUNCTION outbox._due_spans(times timestamptz[], low_water timestamptz)
RETURNS TABLE (first timestamptz, last timestamptz) LANGUAGE sql IMMUTABLE AS $$
SELECT first, CASE WHEN first = low_water THEN 'infinity' ELSE first END
FROM unnest(times || low_water) AS first
$$;

-- When the earliest lane is or will be due, as the caller's snapshot sees it. It moves the floor on
-- due times, past a few lanes if need be, so that one which stays overdue pins nothing.
--
-- No lane is due before its writer got its transaction id. In case the clock is set back, the floor
-- trails it and is dropped every minute. A lane that it hides is late, never out of order.
CREATE FUNCTION outbox._first_due(
    for_destination int, INOUT cursor outbox._cursor, OUT due timestamptz
) LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
    most_passed CONSTANT int := 16;
    seen pg_snapshot := pg_current_snapshot();
    reached timestamptz := transaction_timestamp() - interval '1 second';
    times timestamptz[];
    noted record;
BEGIN
    IF (clock_timestamp() BETWEEN cursor.due_low_water AND cursor.due_low_water_until) IS NOT TRUE THEN
        cursor.due_low_water := 'epoch';
        cursor.due_times := NULL;
        cursor.due_low_water_until := clock_timestamp() + interval '1 minute';
    END IF;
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

    -- Claims leave the dead rows, and a lease's number is its time. An idle worker moves nothing.
    reached := least(reached, times[most_passed]);
    IF reached < cursor.due_low_water + interval '0.5 s'
       OR cursor.due_low_water > to_timestamp(cursor.lease_low_water / 1e6) THEN
        RETURN;
    END IF;
    noted := outbox._note_running(cursor.due_writers, seen,
                                  floor(date_part('epoch', cursor.due_low_water))::bigint);
    IF noted.may_move THEN
        cursor.due_writers := noted.writers;
        cursor.due_times := ARRAY(SELECT DISTINCT at FROM unnest(times) AS at
                                WHERE at < reached ORDER BY at);
        cursor.due_low_water := reached;
    END IF;
END $$;
