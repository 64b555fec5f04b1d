-- Checks the wanted destinations once. Returns the names of those that have work, the ids of all of
-- them, and in next_check the latest time at which to check again.
--
-- wait must hold no lock while it sleeps. So the check runs in a block that is always rolled back,
-- which releases its locks. If a table is locked, the check gives up well within deadlock_timeout,
-- because a TRUNCATE may in turn be waiting for a table that the check has locked.
CREATE FUNCTION outbox._find_work(
    wanted text[], OUT names text[], OUT ids int[], OUT next_check timestamptz
) LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
DECLARE
    few CONSTANT int := 32;
    known text[];
    verified text;
    allowed text[];
    destination text;
    settings record;
    found_work record;
    cursors outbox._cursor[] := '{}';
BEGIN
    names := '{}';
    ids := '{}';
    next_check := 'infinity';
    BEGIN
        PERFORM outbox._require_sound();
        verified := current_setting('outbox.verified');
        allowed := outbox._allowed_destinations(outbox._session_role(), '{wait}');
        -- With many destinations, first drop the empty ones from the list, all at once. A name that
        -- is unknown or not allowed stays in the list, so that the loop raises its error.
        IF cardinality(wanted) > few THEN
            SELECT coalesce(array_agg(d.name), '{}'), coalesce(array_agg(d.id), '{}')
            INTO known, ids FROM outbox._settings d
            WHERE d.name = ANY (wanted) AND NOT d.dropped
              AND coalesce((SELECT true FROM outbox._ready WHERE destination_id = d.id LIMIT 1),
                           (SELECT true FROM outbox._lane WHERE destination_id = d.id LIMIT 1),
                           (SELECT true FROM outbox._lease WHERE destination_id = d.id LIMIT 1))
                  IS NULL
              AND (allowed IS NULL OR d.name = ANY (allowed));
            wanted := ARRAY(SELECT name FROM unnest(wanted) AS name
                            WHERE name NOT IN (SELECT unnest(known)));
        END IF;
        FOREACH destination IN ARRAY wanted LOOP
            PERFORM outbox._require_reach('wait', destination)
            WHERE NOT destination = ANY (allowed);
            SELECT d.id, d.paused INTO settings
            FROM outbox._settings d WHERE d.name = destination AND NOT d.dropped;
            IF NOT FOUND THEN
                PERFORM outbox._unknown_destination(destination);
            END IF;
            ids := ids || settings.id;
            CONTINUE WHEN settings.paused OR outbox._awaits_history(settings.id);
            found_work := outbox._next_work(settings.id, outbox._load_cursor(settings.id));
            cursors[cardinality(ids)] := found_work.cursor;
            next_check := least(next_check, found_work.due);
            IF found_work.due = '-infinity' THEN
                names := names || destination;
            END IF;
        END LOOP;
        RAISE no_data_found;
    EXCEPTION WHEN no_data_found THEN
        -- The rollback has undone the settings too, so store what the check has learnt.
        PERFORM set_config('outbox.verified', verified, false);
        PERFORM outbox._save_cursor(ids[place], cursors[place])
        FROM generate_subscripts(cursors, 1) AS place WHERE (cursors[place]).generation IS NOT NULL;
    WHEN lock_not_available THEN
        next_check := clock_timestamp();
    END;
END $$;
