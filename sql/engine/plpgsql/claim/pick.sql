-- For a probe: the lanes that the newest untried entries head.
--
-- Only a walk over the whole queue shows which those are, so this is for outages alone. Of more
-- rows than it reads, it takes the newest of the oldest.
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
                     ORDER BY id LIMIT most_rows)
                    UNION ALL
                    (SELECT lane, first_id FROM outbox._lane
                     WHERE destination_id = for_destination AND untried
                       AND due_at BETWEEN least(cursor.due_times[1], cursor.due_low_water) AND moment
                     ORDER BY due_at, first_id LIMIT most_rows)) entry
              WHERE lane NOT IN (SELECT unnest(leased))
              GROUP BY lane ORDER BY 2 DESC) head
        WHERE coalesce((SELECT head.id < first_id OR (untried AND due_at <= moment) IS TRUE
                        FROM outbox._lane
                        WHERE (destination_id, lane) = (for_destination, head.lane)), true)
        LIMIT max_keys);
END $$;

-- Chooses the entries of a claim and takes them out of _ready and their lanes.
--
-- The one rule: once an entry is passed over, so is every later entry of its lane. So ready rows
-- behind a parked entry are parked first, and a lane that another transaction is changing is
-- avoided. After either, the next round looks again, and twice as far. Once it has parked many, it
-- first takes what it has found.
CREATE FUNCTION outbox._pick(
    for_destination int, INOUT cursor outbox._cursor, leased bigint[], room int, max_bytes int,
    max_keys int, one_each boolean, deadline timestamptz, OUT batch outbox._batch
) LANGUAGE plpgsql AS $$
DECLARE
    most_passed CONSTANT int := 20000;
    -- Rows behind a lease stay in _ready, since it usually ends soon. But they pin the floor.
    most_claims_pinned CONSTANT int := 8;
    -- What is enqueued from now on is left to the next claim, or the rounds might never end.
    newest CONSTANT bigint := cursor.next_fence;
    to_id bigint := newest;
    avoided bigint[] := leased;
    chosen bigint[];
    per_key int := CASE WHEN one_each THEN 1 END;
    wanted int := CASE WHEN one_each THEN room + room / 4 + 100 ELSE room END;
    -- A round cannot be cut short, so it must fit in the time, also on a busy server.
    most_skipped int := least(most_passed, greatest(
        1000, 20000 * date_part('epoch', deadline - clock_timestamp())));
    parked int := 0;
    first_due record := outbox._first_due(for_destination, cursor);
    any_due boolean := first_due.due <= clock_timestamp();
    due bigint[];
    any_untried boolean;
    scanned record;
    ready outbox._window;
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
        -- Before the scan, whose snapshot then sees every predecessor of what these lanes hold.
        IF any_due THEN
            SELECT * INTO due, any_untried
            FROM outbox._lock_due_lanes(for_destination, cursor, avoided, chosen, room);
        END IF;
        scanned := outbox._scan_ready(for_destination, cursor, to_id, avoided, chosen, wanted,
                                      wanted + most_skipped);
        cursor := scanned.cursor;
        ready := scanned.ready;
        wanted := greatest(wanted, least(2 * wanted, most_passed));

        cursor.first_seen := CASE WHEN cursor.first_id = ready.first_id THEN cursor.first_seen + 1
                                ELSE 0 END;
        cursor.first_id := ready.first_id;
        to_park := ready.parked_lanes;
        IF chosen IS NULL AND (ready.crowded OR cursor.first_seen >= most_claims_pinned) THEN
            to_park := to_park || leased;
            cursor.first_seen := 0;
        END IF;
        IF to_park <> '{}' OR (ready.crowded AND chosen IS NULL) THEN
            parking := outbox._park_ready(for_destination, to_park, ready.first_id, ready.last_id);
            avoided := avoided || parking.busy;
            parked := parked + parking.parked;
            -- What cannot be parked has to be walked over.
            most_skipped := CASE WHEN parking.parked > 0 OR NOT ready.crowded THEN most_skipped END;
            -- A late commit may have become the first of its lane, and so be due now.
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
        to_id := newest;
    END LOOP;
END $$;
