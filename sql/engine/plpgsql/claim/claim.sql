-- When a takeover, or a scan that finds nothing, gives up and keeps its progress. Without it, work
-- too long for statement_timeout would be rolled back and started over for ever.
CREATE FUNCTION outbox._scan_deadline(timeout interval) RETURNS timestamptz LANGUAGE sql AS $$
SELECT clock_timestamp() + least(
    '5 seconds', timeout / 3, nullif(current_setting('statement_timeout')::interval, '0') / 3)
$$;

-- What claim, probe and exchange share: take over what has expired, pick a batch, write the lease.
-- All NULL if there is nothing to take. With max_keys it is a probe.
CREATE FUNCTION outbox._claim(
    destination text, max_entries int, lease interval, worker text, max_bytes int,
    max_keys int, one_each boolean, timeout interval DEFAULT NULL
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
    PERFORM pg_advisory_xact_lock(outbox._turn_lock(settings.id));

    leases := outbox._read_leases(settings.id, outbox._load_cursor(settings.id),
                                  pg_sequence_last_value('outbox._lease_no_seq'));
    IF leases.expired <> '{}' THEN
        -- In a fixed order, a large lease whose keys are busy could use up every claim's time.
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
            (lease_no, expires_at, destination_id, lease_id, alone, worker, ids, lanes)
        VALUES (outbox._next_ascending('outbox._lease_no_seq'), outbox._from_now(batch.length),
                settings.id, batch.lease_id, cardinality(batch.ids) = 1, worker,
                batch.ids, batch.lanes);
    END IF;
    PERFORM outbox._save_cursor(settings.id, picked.cursor);
    RETURN batch;
END $$;
