-- The destinations that have any row that could become work. It skips from one to the next.
CREATE FUNCTION outbox._occupied() RETURNS int[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE ready (id) AS (
            SELECT min(destination_id) FROM outbox._ready
            UNION ALL
            SELECT (SELECT min(destination_id) FROM outbox._ready WHERE destination_id > ready.id)
            FROM ready WHERE id IS NOT NULL
        ), parked (id) AS (
            SELECT min(destination_id) FROM outbox._lane
            UNION ALL
            SELECT (SELECT min(destination_id) FROM outbox._lane WHERE destination_id > parked.id)
            FROM parked WHERE id IS NOT NULL
        )
        SELECT id FROM (TABLE ready UNION TABLE parked
                        UNION SELECT destination_id FROM outbox._lease) occupied
        WHERE id IS NOT NULL);
END $$;

-- Those of the destinations that have work, the ids of all, and when to look again at the latest.
--
-- The look is rolled back, which lets go of its locks: a sleeping wait must hold none. It gives
-- up on a locked table well within deadlock_timeout, since a TRUNCATE may need one that it has.
CREATE FUNCTION outbox._find_work(
    wanted text[], OUT names text[], OUT ids int[], OUT next_look timestamptz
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
    next_look := 'infinity';
    BEGIN
        PERFORM outbox._require_sound();
        verified := current_setting('outbox.verified');
        allowed := outbox._allowed_destinations(outbox._session_role(), '{wait}');
        -- Among many, the empty ones are passed over. A wrong name goes on to its error.
        IF cardinality(wanted) > few THEN
            SELECT coalesce(array_agg(d.name), '{}'), coalesce(array_agg(d.id), '{}')
            INTO known, ids FROM outbox._settings d
            WHERE (d.name IN (SELECT unnest(wanted))) IS TRUE AND NOT d.dropped
              AND d.id NOT IN (SELECT unnest(outbox._occupied()))
              AND (allowed IS NULL OR d.name = ANY (allowed));
            wanted := ARRAY(SELECT name FROM unnest(wanted) AS name
                            WHERE name NOT IN (SELECT unnest(known)));
        END IF;
        FOREACH destination IN ARRAY wanted LOOP
            PERFORM outbox._require_reach('wait', destination) WHERE NOT destination = ANY (allowed);
            SELECT d.id, d.paused INTO settings
            FROM outbox._settings d WHERE d.name = destination AND NOT d.dropped;
            IF NOT FOUND THEN
                PERFORM outbox._unknown_destination(destination);
            END IF;
            ids := ids || settings.id;
            CONTINUE WHEN settings.paused;
            found_work := outbox._next_work(settings.id, outbox._load_cursor(settings.id));
            cursors[cardinality(ids)] := found_work.cursor;
            next_look := least(next_look, found_work.due);
            IF found_work.due = '-infinity' THEN
                names := names || destination;
            END IF;
        END LOOP;
        RAISE no_data_found;
    EXCEPTION WHEN no_data_found THEN
        PERFORM set_config('outbox.verified', verified, false);
        PERFORM outbox._save_cursor(ids[place], cursors[place])
        FROM generate_subscripts(cursors, 1) AS place WHERE (cursors[place]).generation IS NOT NULL;
    WHEN lock_not_available THEN
        next_look := clock_timestamp();
    END;
END $$;
