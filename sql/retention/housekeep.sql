CREATE FUNCTION outbox._housekeep_as(caller outbox._caller, max_rows int)
RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most int := coalesce(max_rows, 10000);
    room int := most;
    moment timestamptz := clock_timestamp();
    hidden boolean[] :=
        outbox._hidden_destinations(outbox._entitled(caller, 'housekeep'), '{housekeep}');
    destination record;
    expiring record;
    removed int;
BEGIN
    PERFORM outbox._begin_writing(), outbox._check_range('max_rows', most, 1, 1000000);
    room := room - outbox._correct_clock(room);
    PERFORM outbox._apply_key_releases();
    room := room - outbox._sweep_intents(room);
    room := room - outbox._sweep_expired(room);
    room := room - outbox._clear_removed_endpoints(room);
    room := room - outbox._advance_histories(room);
    -- Skip locked rows. An application may hold the lock, and workers never wait for applications.
    FOR expiring IN VALUES ('_held_key', 'free_at'), ('_inbox', 'expires_at'),
    ('_request', 'expires_at') LOOP
        EXECUTE format(
            'DELETE FROM outbox.%1$I WHERE digest = ANY (ARRAY(
                 SELECT digest
                 FROM outbox.%1$I WHERE %2$I < $1 ORDER BY %2$I LIMIT $2 FOR UPDATE SKIP LOCKED))',
            expiring.column1, expiring.column2) USING moment, room;
        GET DIAGNOSTICS removed = ROW_COUNT;
        room := room - removed;
    END LOOP;
    DELETE FROM outbox._outage WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM outbox._outage
        WHERE expires_at NOT BETWEEN moment AND moment + interval '1 minute'
        FOR UPDATE SKIP LOCKED));
    room := room - outbox._sweep_purges(room);
    -- In random order, so that a destination with much to remove starves no other.
    FOR destination IN
        SELECT id, retention FROM outbox._settings d
        WHERE hidden[id] IS NOT TRUE
          -- A history still has to read the source's entries, and the subscriber's copies of them.
          AND NOT EXISTS (SELECT FROM outbox._history
                          WHERE step <> 'done' AND d.id IN (source_id, destination_id))
          AND (SELECT min(settled_at) FROM outbox._receipt WHERE destination_id = d.id)
              < outbox._from_now(-retention)
        ORDER BY random()
    LOOP
        EXIT WHEN room = 0;
        room := room - outbox._remove_settled(
            destination.id, outbox._from_now(-destination.retention), room);
    END LOOP;
    RETURN most - room;
END $$;

CREATE FUNCTION outbox.housekeep(max_rows int DEFAULT 10000) RETURNS int
LANGUAGE sql AS $$
SELECT outbox._housekeep_as(current_user, max_rows)
$$;
COMMENT ON FUNCTION outbox.housekeep IS
    'Discards what has expired or lost its endpoint, copies histories, and applies retention. '
    'Returns how many entries and rows it has dealt with, max_rows at most.';
