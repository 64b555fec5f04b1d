-- Chooses the lanes for a probe: of the lanes that are not leased and whose first entry is untried
-- and due, the max_keys lanes with the newest first entries.
--
-- Only a walk over the whole queue shows which entries are first in their lanes, so this is meant
-- for outages only. The walk reads at most most_rows rows from each of _ready and _lane. In a
-- longer queue it reads the oldest rows, and chooses the newest among those.
CREATE FUNCTION outbox._newest_keys(
    for_destination int, cursor outbox._cursor, leased bigint[], max_keys int
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    most_rows CONSTANT int := 1000000;
    from_id bigint := (outbox._first_ready(for_destination, cursor)).first_id;
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN ARRAY(
        SELECT head.lane
        FROM (SELECT lane, min(id) AS id
              FROM ((SELECT lane, id FROM outbox._ready
                     WHERE destination_id = for_destination AND id >= from_id
                       AND NOT outbox._has_expired(expires_at)
                     ORDER BY id LIMIT most_rows)
                    UNION ALL
                    (SELECT lane, first_id FROM outbox._lane
                     WHERE destination_id = for_destination AND untried
                       AND due_at BETWEEN least(cursor.due_times[1], cursor.due_low_water)
                                      AND moment
                     ORDER BY due_at, first_id LIMIT most_rows)) entry
              WHERE lane NOT IN (SELECT unnest(leased))
              GROUP BY lane ORDER BY 2 DESC) head
        WHERE coalesce((SELECT head.id < first_id OR (untried AND due_at <= moment) IS TRUE
                        FROM outbox._lane
                        WHERE (destination_id, lane) = (for_destination, head.lane)), true)
        LIMIT max_keys);
END $$;

-- Chooses the entries of a claim, and removes them from _ready and from their lanes.
--
-- The one rule is that once an entry is passed over, so is every later entry of its lane. The
-- function works in rounds. Each round locks the due lanes and scans a window of ready rows. If
-- some of those rows are behind a parked entry, the round parks them. Otherwise it tries to take a
-- batch. A lane that another transaction is changing is avoided in all later rounds.
--
-- Each further round asks for twice as many rows, up to most_passed. Once that many rows have been
-- parked, or the deadline has passed, the window stops growing, and the function tries to take a
-- batch from the ids that it has already scanned.
CREATE FUNCTION outbox._pick(
    for_destination int, INOUT cursor outbox._cursor, leased bigint[], room int, max_bytes int,
    max_keys int, one_each boolean, deadline timestamptz, OUT batch outbox._batch
) LANGUAGE plpgsql AS $$
DECLARE
    most_passed CONSTANT int := 20000;
    -- Rows behind a lease normally stay in _ready, since a lease usually ends soon. But they keep
    -- the low-water mark from moving, so they are parked once this many scans have found the same
    -- first row.
    most_scans_pinned CONSTANT int := 8;
    -- Entries with a higher id are left to the next claim, or the rounds might never end.
    newest CONSTANT bigint := cursor.next_fence;
    to_id bigint := newest;
    avoided bigint[] := leased;
    chosen bigint[];
    per_key int := CASE WHEN one_each THEN 1 END;
    wanted int := CASE WHEN one_each THEN room + room / 4 + 100 ELSE room END;
    -- How many rows a scan may pass over. A round cannot be interrupted, so it must be small enough
    -- to end before the deadline, even on a busy server.
    most_skipped int := least(most_passed, greatest(
        1000, 20000 * date_part('epoch', deadline - clock_timestamp())));
    parked int := 0;
    busy_rounds int := 0;
    first_due record := outbox._first_due(for_destination, cursor);
    any_due boolean := first_due.due <= clock_timestamp();
    due bigint[];
    any_untried boolean;
    scanned record;
    ready outbox._window;
    with_intents bigint[];
    to_park bigint[];
    parking record;
    taken record;
BEGIN
    cursor := first_due.cursor;
    IF max_keys IS NOT NULL THEN
        chosen := outbox._newest_keys(for_destination, cursor, leased, least(max_keys, room));
        per_key := least(per_key, room / greatest(cardinality(chosen), 1));
        wanted := 1000000;
    END IF;

    LOOP
        -- Lock the lanes before the scan. The scan's snapshot then sees every ready row that
        -- precedes an entry parked in these lanes.
        IF any_due THEN
            SELECT * INTO due, any_untried
            FROM outbox._lock_due_lanes(for_destination, cursor, avoided, chosen, room, per_key);
        END IF;
        scanned := outbox._scan_ready(for_destination, cursor, to_id, avoided, chosen, wanted,
                                      wanted + most_skipped);
        cursor := scanned.cursor;
        ready := scanned.ready;
        -- Read the intents after the scan, so as to see those of every writer that the scan has
        -- seen.
        with_intents := outbox._lanes_with_intents(for_destination);
        IF with_intents <> '{}'
           AND EXISTS (SELECT unnest(with_intents) EXCEPT SELECT unnest(avoided)) THEN
            avoided := avoided || with_intents;
            EXIT WHEN clock_timestamp() > deadline;
            CONTINUE;
        END IF;
        wanted := greatest(wanted, least(2 * wanted, most_passed));

        cursor.first_seen := CASE WHEN cursor.first_id = ready.first_id THEN cursor.first_seen + 1
                                ELSE 0 END;
        cursor.first_id := ready.first_id;
        to_park := ready.parked_lanes;
        IF chosen IS NULL AND (ready.crowded OR cursor.first_seen >= most_scans_pinned) THEN
            to_park := to_park || leased;
            cursor.first_seen := 0;
        END IF;
        IF to_park <> '{}' OR (ready.crowded AND chosen IS NULL) THEN
            parking := outbox._park_ready(for_destination, to_park, ready.first_id, ready.last_id);
            avoided := avoided || parking.busy;
            parked := parked + parking.parked;
            -- If the window was crowded and nothing could be parked, the next scan has to get past
            -- those rows, so remove its limit.
            most_skipped := CASE WHEN parking.parked > 0 OR NOT ready.crowded THEN most_skipped END;
            -- A row that was committed late may have been parked as the new first entry of its
            -- lane, which makes that lane due.
            any_due := true;
            IF parked >= most_passed OR clock_timestamp() > deadline THEN
                to_id := ready.last_id;
            END IF;
            CONTINUE;
        END IF;

        taken := outbox._take(for_destination, ready, due, any_untried, room, max_bytes, per_key,
                              chosen IS NOT NULL, cursor.is_retry_turn);
        cursor.is_retry_turn := taken.is_retry_turn;
        batch := taken.batch;
        EXIT WHEN batch.ids IS NOT NULL OR clock_timestamp() > deadline
               OR (taken.busy IS NULL AND to_id = newest);
        avoided := avoided || taken.busy;
        -- An operator may have locked far more rows than a window has. But the search for them
        -- reads the whole backlog, so one or two locked rows must not start it.
        busy_rounds := busy_rounds + (taken.busy IS NOT NULL)::int;
        IF busy_rounds = 3 THEN
            avoided := avoided || outbox._busy_lanes(for_destination, ready.first_id, NULL);
            busy_rounds := 0;
        END IF;
        to_id := newest;
    END LOOP;
END $$;
