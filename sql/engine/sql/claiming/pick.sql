-- Chooses the entries of a claim and takes them out of _ready and their lanes.
--
-- The one rule: once an entry is passed over, so is every later entry of its lane. So ready rows
-- behind a parked entry are parked first, and a lane that another transaction is changing is
-- avoided. After either, the next round looks again, and twice as far.
CREATE FUNCTION outbox._pick(
    for_destination int, INOUT mark outbox._bookmark, leased bigint[], room int, max_bytes int,
    max_keys int, one_each boolean, deadline timestamptz, OUT batch outbox._batch
) LANGUAGE plpgsql AS $$
DECLARE
    most_passed CONSTANT int := 20000;
    -- Rows behind a lease stay in _ready, since it usually ends in a moment. But they pin the floor.
    most_claims_pinned CONSTANT int := 8;
    avoided bigint[] := leased;
    chosen bigint[];
    per_key int := CASE WHEN one_each THEN 1 END;
    wanted int := CASE WHEN one_each THEN room + room / 4 + 100 ELSE room END;
    reach int := most_passed;
    first_due record;
    due record;
    scanned record;
    ready outbox._window;
    to_park bigint[];
    parking record;
    taken record;
BEGIN
    first_due := outbox._first_due(for_destination, mark);
    mark := first_due.mark;
    IF max_keys IS NOT NULL THEN
        chosen := outbox._newest_keys(for_destination, mark, leased, least(max_keys, room));
        per_key := least(per_key, room / greatest(cardinality(chosen), 1));
        wanted := 1000000;
    END IF;

    FOR round IN 1..1000000 LOOP
        EXIT WHEN round > 1 AND clock_timestamp() > deadline;
        -- Before the scan, whose snapshot then sees every predecessor of what these lanes hold.
        due := outbox._lock_due_lanes(for_destination, first_due.due, avoided, chosen, room);
        scanned := outbox._scan_ready(for_destination, mark, avoided, chosen, wanted,
                                      wanted + reach);
        mark := scanned.mark;
        ready := scanned.ready;
        wanted := greatest(wanted, least(2 * wanted, most_passed));

        mark.first_seen := CASE WHEN mark.first_id = ready.first_id THEN mark.first_seen + 1
                                ELSE 0 END;
        mark.first_id := ready.first_id;
        to_park := ready.parked_lanes;
        IF chosen IS NULL AND (ready.crowded OR mark.first_seen >= most_claims_pinned) THEN
            to_park := to_park || leased;
            mark.first_seen := 0;
        END IF;
        IF to_park <> '{}' OR (ready.crowded AND chosen IS NULL) THEN
            parking := outbox._park_ready(for_destination, to_park, ready.first_id, ready.last_id);
            avoided := avoided || parking.busy;
            reach := reach * CASE WHEN ready.crowded AND parking.parked = 0 THEN 2 ELSE 1 END;
            -- A late commit may have become the first of its lane, and so be due now.
            first_due.due := least(first_due.due, clock_timestamp() - interval '1 second');
            CONTINUE;
        END IF;

        taken := outbox._take(for_destination, ready, due.lanes, due.any_untried, room, max_bytes,
                              per_key, mark.retrys_turn);
        avoided := avoided || taken.busy;
        mark.retrys_turn := taken.retrys_turn;
        batch := taken.batch;
        EXIT WHEN batch.ids IS NOT NULL OR taken.busy IS NULL;
    END LOOP;
END $$;
