-- Returns the highest lease number drawn so far, as the new low-water mark for _read_leases.
-- Returns NULL if a claim on the destination is running, since its lease may not be visible yet.
CREATE FUNCTION outbox._last_lease_no(for_destination int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint;
BEGIN
    IF pg_try_advisory_xact_lock_shared(outbox._turn_lock(for_destination)) THEN
        drawn := pg_sequence_last_value('outbox._lease_no_seq');
    END IF;
    -- Rolling this block back releases the lock, so that it does not delay the next claim.
    RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
    RETURN drawn;
END $$;

-- Whether a claim could take or park a ready row. If the check had to search for them, "busy" lists
-- the lanes whose first ready row another transaction has locked.
CREATE FUNCTION outbox._has_ready_work(
    for_destination int, INOUT cursor outbox._cursor, leased bigint[], with_intents bigint[],
    OUT has_work boolean, OUT busy bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    -- This many rows behind leases count as work, because a claim would park them. Unless its
    -- max_entries is very large, a claim starts parking after fewer rows than this.
    most_passed CONSTANT int := 50000;
    scanned record := outbox._scan_ready(for_destination, cursor, cursor.next_fence,
                                         leased || with_intents, NULL, 1, most_passed);
    ready outbox._window := scanned.ready;
    candidates bigint[];
BEGIN
    cursor := scanned.cursor;
    has_work := ready.ids IS NOT NULL OR ready.crowded;
    IF NOT has_work OR (ready.parked_lanes IS NULL AND EXISTS (
            SELECT FROM outbox._ready WHERE ctid = ready.tids[1] AND xmax = '0')) THEN
        RETURN;
    END IF;
    -- The first candidate may be locked. Try its locks, and go on to read the whole backlog only if
    -- it really cannot be taken or parked.
    PERFORM FROM outbox._ready WHERE ctid = ready.tids[1] FOR UPDATE SKIP LOCKED;
    IF FOUND AND outbox._try_lock_lanes(for_destination, ready.lanes) = '{}' THEN
        RETURN;
    ELSIF ready.crowded AND with_intents = '{}' AND outbox._try_lock_lanes(for_destination, ARRAY(
        SELECT lane FROM outbox._ready
        WHERE (destination_id, id) = (for_destination, ready.first_id))) = '{}' THEN
        RETURN;
    END IF;
    busy := outbox._busy_lanes(for_destination, ready.first_id, NULL);
    candidates := ARRAY(
        SELECT DISTINCT lane FROM outbox._ready
        WHERE destination_id = for_destination AND id >= ready.first_id
          AND NOT outbox._has_expired(expires_at)
          AND lane NOT IN (
              SELECT unnest(busy || with_intents || CASE WHEN NOT ready.crowded THEN leased END)));
    has_work := EXISTS (
        SELECT FROM unnest(candidates) AS lane
        WHERE outbox._try_lock_lanes(for_destination, ARRAY[lane]) = '{}');
END $$;

-- Returns in "due" when a claim on the destination will have something to do: '-infinity' if it has
-- already, otherwise the next time that is worth a check, or NULL if there is no such time.
--
-- The result must be '-infinity' only if a claim can change something, or a worker would spin
-- between wait and claim. A row lock is written to the WAL, so locks are tried only on rows that
-- another transaction may have touched.
CREATE FUNCTION outbox._next_work(
    for_destination int, INOUT cursor outbox._cursor, OUT due timestamptz
) LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    leases record := outbox._read_leases(for_destination, cursor,
                                         outbox._last_lease_no(for_destination));
    first_due record := outbox._first_due(for_destination, leases.cursor);
    moment timestamptz := clock_timestamp();
    with_intents bigint[] := outbox._lanes_with_intents(for_destination);
    ready record;
    lease record;
BEGIN
    cursor := first_due.cursor;
    -- Raising _high_water writes to the WAL too, so that is left to claims. Capping the fence keeps
    -- _first_ready from raising it.
    cursor.fence := least(cursor.fence, coalesce(pg_sequence_last_value('outbox._high_water'), 0));
    ready := outbox._has_ready_work(for_destination, cursor, leases.leased, with_intents);
    cursor := ready.cursor;
    due := '-infinity';
    IF ready.has_work OR (with_intents <> '{}' AND outbox._can_apply_intents(for_destination)) THEN
        RETURN;
    END IF;

    IF first_due.due <= moment AND EXISTS (
        SELECT FROM outbox._due_spans(cursor.due_times, cursor.due_low_water) span, LATERAL (
            SELECT FROM outbox._lane l
            WHERE destination_id = for_destination
              AND due_at BETWEEN span.first AND least(span.last, moment)
              AND lane NOT IN (SELECT unnest(leases.leased || with_intents || ready.busy))
              AND NOT outbox._is_taken_back(first_id)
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
