-- '-infinity' if a claim has something to do now; otherwise the next time worth a look, or NULL.
--
-- This must say "now" only when a claim can change something, or the pair would spin. It tries
-- locks only on rows that somebody has touched, since a lock is written to the log.
CREATE FUNCTION outbox._next_work(
    for_destination int, INOUT cursor outbox._cursor, OUT due timestamptz
) LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    leases record := outbox._read_leases(for_destination, cursor,
                                         outbox._last_lease_no(for_destination));
    first_due record := outbox._first_due(for_destination, leases.cursor);
    moment timestamptz := clock_timestamp();
    ready record;
    lease record;
BEGIN
    cursor := first_due.cursor;
    -- Raising the high water is left to claims, for the same reason.
    cursor.fence := least(cursor.fence, coalesce(pg_sequence_last_value('outbox._high_water'), 0));
    ready := outbox._has_ready_work(for_destination, cursor, leases.leased);
    cursor := ready.cursor;
    due := '-infinity';
    IF ready.has_work THEN
        RETURN;
    END IF;

    IF first_due.due <= moment AND EXISTS (
        SELECT FROM outbox._due_spans(cursor.due_times, cursor.due_low_water) span, LATERAL (
            SELECT FROM outbox._lane l
            WHERE destination_id = for_destination
              AND due_at BETWEEN span.first AND least(span.last, moment)
              AND lane NOT IN (SELECT unnest(leases.leased || ready.busy))
              AND (xmax = '0' OR EXISTS (SELECT FROM outbox._lane WHERE ctid = l.ctid
                                         FOR UPDATE SKIP LOCKED))
            ORDER BY due_at OFFSET 0) free) THEN
        RETURN;
    END IF;

    FOR lease IN
        SELECT ARRAY(SELECT DISTINCT unnest(lanes)) AS lanes FROM outbox._lease
        WHERE lease_id = ANY (leases.expired) FOR NO KEY UPDATE SKIP LOCKED
    LOOP
        IF cardinality(outbox._try_lock_lanes(for_destination, lease.lanes))
           < cardinality(lease.lanes) THEN
            RETURN;
        END IF;
    END LOOP;

    due := least(leases.next_expiry, (
        SELECT due_at FROM outbox._lane
        WHERE destination_id = for_destination AND due_at > moment ORDER BY due_at LIMIT 1));
END $$;
