-- The SQL engine's claim: how a worker gets a batch of entries without breaking any key's order.
--
-- The naive claim is the usual job queue:
--
--     SELECT * FROM queue ORDER BY id LIMIT 100 FOR UPDATE SKIP LOCKED
--
-- It breaks the order per key. Suppose that entries 1 and 2 have the same key, and that one worker
-- has locked entry 1. A second worker skips 1 and takes 2, which may then arrive first. The same
-- happens when 1 has failed and is waiting for its retry. These steps lead from there to the real
-- claim:
--
-- 1. Skip keys, not rows. Each entry has a lane, the number that stands for its key. The one rule
--    is that once a claim passes over an entry, it passes over every later entry of that lane.
--
-- 2. A row lock ends at the commit, but the worker sends after it has committed. So a claim deletes
--    its rows from _ready and writes one row of _lease, which lists the entries and their lanes.
--    Later claims pass over every leased lane. The lease expires in case the worker dies, and the
--    next claim then takes its entries back.
--
-- 3. Two concurrent claims could not see each other's uncommitted lease, and might both take from
--    one lane. So the claims on a destination take turns, under a lock held until the commit.
--
-- 4. A key that cannot be sent may have a long backlog, and every claim would have to step over it.
--    So such entries are parked: moved from _ready to their lane's list in _parked. The lane's row
--    in _lane says when its first entry is due. A claim thus has two sources, ready rows and due
--    lanes, and merges them by position.
--
-- 5. A ready row must not overtake a parked entry of its lane. So when the scan finds ready rows
--    whose lane has parked entries, the claim parks those rows too, and scans again.
--
-- 6. Another transaction, such as an operator's discard, may have locked a row and may run for
--    long. Waiting for it would stop the whole destination, and skipping only that row would break
--    the rule. So the claim treats the row's whole lane as busy, and scans again without that lane.
--    It does the same for a lane with an intent that it could not apply; see sql/intent.
--
-- 7. Taking the oldest entries first would let a mass of retries fill every batch. So while an
--    untried entry is waiting at the head of its key, retries get at most half of a batch.
--
-- 8. The rows that claims delete stay in the index while an older snapshot lives. So the scan
--    starts at a low-water mark, which ../cursor/low_water.sql explains.
--
-- The files of this folder, from the caller down:
--
--   claim.sql       _claim takes the turn, handles expired leases, writes the new lease (2, 3)
--   pick.sql        _pick repeats "scan, then park or take" until it has a batch (1, 4, 5, 6)
--   candidates.sql  reads the two sources: ready rows, and due lanes with their entries (4, 7, 8)
--   take.sql        _take locks the rows, and removes the batch from _ready and the lanes (2, 6)
--   busy_rows.sql   finds the ready rows and lanes that another transaction has locked (6)
--   fill_batch.sql  _fill_batch merges the sources and applies the rule and the limits (1, 4, 7)
--   output.sql      turns the batch into the result of claim, probe or exchange
--
-- Whatever is read from _ready, _lane and _parked is a position, though it is called an id there.
-- Only a batch has the entries' own ids. sql/order/positions.sql explains the difference.
--
-- Parking is in ../lanes, and the reading of leases is in ../cursor/leases.sql.

-- The time at which a claim stops taking over expired leases, or stops a scan that has found
-- nothing, and returns so that its progress can be committed. Without this deadline, work that is
-- too long for statement_timeout would be rolled back and started over for ever.
CREATE FUNCTION outbox._scan_deadline(timeout interval) RETURNS timestamptz LANGUAGE sql AS $$
SELECT clock_timestamp() + least(
    '5 seconds', timeout / 3, nullif(current_setting('statement_timeout')::interval, '0') / 3)
$$;

-- The common body of claim, probe and exchange: takes over expired leases, picks a batch and writes
-- its lease. The result's fields are all NULL if there is nothing to take.
--
-- With max_keys the call is a probe. With one_each it takes at most one entry of each key. Without
-- waits_for_turn it gives way to a running claim, and then sets only the length, to a microsecond.
CREATE FUNCTION outbox._claim(
    destination text, max_entries int, lease interval, worker text, max_bytes int,
    max_keys int, one_each boolean, timeout interval DEFAULT NULL,
    waits_for_turn boolean DEFAULT true
) RETURNS outbox._batch LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    room int := coalesce(max_entries, 100);
    settings record;
    leases record;
    picked record;
    batch outbox._batch;
    deadline timestamptz := outbox._scan_deadline(timeout);
    expired uuid;
BEGIN
    PERFORM outbox._begin_writing(),
            outbox._require_reach('claim', coalesce(destination, 'default')),
            outbox._require_sound();
    SELECT d.id, d.paused, d.lease INTO settings
    FROM outbox._settings d WHERE d.name = coalesce(destination, 'default') AND NOT d.dropped;
    IF NOT FOUND THEN
        PERFORM outbox._unknown_destination(destination);
    END IF;
    PERFORM outbox._note_poll(settings.id);
    IF settings.paused THEN
        RETURN NULL;
    END IF;
    IF waits_for_turn THEN
        PERFORM pg_advisory_xact_lock(outbox._turn_lock(settings.id));
    ELSIF NOT pg_try_advisory_xact_lock(outbox._turn_lock(settings.id)) THEN
        batch.length := '1 microsecond';
        RETURN batch;
    END IF;

    IF EXISTS (SELECT FROM outbox._intent WHERE destination_id = settings.id) THEN
        PERFORM outbox._apply_intents(settings.id);
    END IF;
    leases := outbox._read_leases(settings.id, outbox._load_cursor(settings.id),
                                  pg_sequence_last_value('outbox._lease_no_seq'));
    -- This must follow _load_cursor, which reads the id sequence. A live copy with an id up to that
    -- reading was made after its history began, so this check sees that history.
    IF outbox._awaits_history(settings.id) THEN
        RETURN NULL;
    END IF;
    IF leases.expired <> '{}' THEN
        -- The order is random. In a fixed order, a large lease whose keys are busy could use up the
        -- time of every claim, and the leases after it would never be taken over.
        FOR expired IN SELECT * FROM unnest(leases.expired) ORDER BY random() LOOP
            PERFORM outbox._expire(expired);
            EXIT WHEN clock_timestamp() > deadline;
        END LOOP;
        leases := outbox._read_leases(settings.id, leases.cursor, NULL);
    END IF;
    picked := outbox._pick(settings.id, leases.cursor, leases.leased, room,
                           coalesce(max_bytes, 16777216), max_keys, one_each, deadline);
    batch := picked.batch;
    IF batch.ids IS NOT NULL THEN
        batch.lease_id := outbox._uuid_v7(clock_timestamp());
        batch.length := coalesce(lease, settings.lease);
        INSERT INTO outbox._lease
            (lease_no, expires_at, destination_id, lease_id, alone, worker, ids, lanes, claimed)
        VALUES (outbox._next_ascending('outbox._lease_no_seq'), outbox._from_now(batch.length),
                settings.id, batch.lease_id, cardinality(batch.ids) = 1, worker,
                batch.ids, batch.lanes, cardinality(batch.ids));
    END IF;
    PERFORM outbox._save_cursor(settings.id, picked.cursor);
    RETURN batch;
END $$;
