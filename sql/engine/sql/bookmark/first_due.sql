-- When the earliest lane is or will be due. It sets the floor on due times.
--
-- That floor is not exact: it hides a lane that is committed late. So it is kept only if a scan
-- without it was slow, and only for a hundred times as long. A hidden lane is late, never out of
-- order.
CREATE FUNCTION outbox._first_due(
    for_destination int, INOUT mark outbox._bookmark, OUT due timestamptz
) LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    slow CONSTANT interval := '10 ms';
    margin CONSTANT interval := '1 second';
    started timestamptz := clock_timestamp();
    took interval;
BEGIN
    IF (started < mark.due_floor_until) IS NOT TRUE THEN
        mark.due_floor := '-infinity';
        mark.due_floor_until := NULL;
    END IF;
    SELECT due_at INTO due FROM outbox._lane
    WHERE destination_id = for_destination AND due_at >= mark.due_floor ORDER BY due_at LIMIT 1;
    took := clock_timestamp() - started;
    IF mark.due_floor_until IS NULL AND took > slow THEN
        mark.due_floor_until := started + least(100 * took, '1 minute');
    END IF;
    mark.due_floor := least(due, started - margin);
END $$;
