-- When the earliest lane is or will be due, as the caller's snapshot sees it. It moves the floor on
-- due times, past a few lanes if need be, so that one which stays overdue pins nothing.
--
-- No lane is due before its writer got its transaction id. In case the clock is set back, the floor
-- trails it and is dropped every minute. A lane that it hides is late, never out of order.
CREATE FUNCTION outbox._first_due(
    for_destination int, INOUT mark outbox._bookmark, OUT due timestamptz
) LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
    most_passed CONSTANT int := 16;
    seen pg_snapshot := pg_current_snapshot();
    reached timestamptz := transaction_timestamp() - interval '1 second';
    times timestamptz[];
    noted record;
BEGIN
    IF (clock_timestamp() BETWEEN mark.due_floor AND mark.due_floor_until) IS NOT TRUE THEN
        mark.due_floor := 'epoch';
        mark.due_times := NULL;
        mark.due_floor_until := clock_timestamp() + interval '1 minute';
    END IF;
    IF (mark.due_notes).xids IS NOT NULL THEN
        noted := outbox._recall(mark.due_notes, seen);
        mark.due_notes := noted.notes;
        mark.due_floor := least(mark.due_floor, to_timestamp(noted.lowest));
        mark.due_times := ARRAY(SELECT at FROM unnest(mark.due_times) AS at
                                WHERE at < mark.due_floor);
    END IF;
    times := ARRAY(
        SELECT due_at FROM outbox._due_spans(mark.due_times, mark.due_floor) span, LATERAL (
            SELECT due_at FROM outbox._lane
            WHERE destination_id = for_destination AND due_at BETWEEN span.first AND span.last
            ORDER BY due_at LIMIT most_passed) l
        LIMIT most_passed);
    due := times[1];

    -- Claims leave the dead rows, and a lease's number is its time. An idle worker moves nothing.
    reached := least(reached, times[most_passed]);
    IF reached < mark.due_floor + interval '0.5 s'
       OR mark.due_floor > to_timestamp(mark.lease_tail / 1e6) THEN
        RETURN;
    END IF;
    noted := outbox._note_running(mark.due_notes, seen,
                                  floor(date_part('epoch', mark.due_floor))::bigint);
    IF noted.may_move THEN
        mark.due_notes := noted.notes;
        mark.due_times := ARRAY(SELECT DISTINCT at FROM unnest(times) AS at
                                WHERE at < reached ORDER BY at);
        mark.due_floor := reached;
    END IF;
END $$;
