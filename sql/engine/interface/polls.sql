-- Records for _served_at that a worker has asked, unless that is known from a moment ago.
CREATE FUNCTION outbox._note_poll(for_destination int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Under an old snapshot the row gathers versions, so it is not read by every call.
    own_note text := 'outbox.polled_' || for_destination;
    this_second text := floor(date_part('epoch', clock_timestamp()))::bigint;
BEGIN
    IF current_setting(own_note, true) = this_second THEN
        RETURN;
    END IF;
    PERFORM set_config(own_note, this_second, false);
    -- Before it is read; see _lock_for_writing.
    LOCK outbox._poll IN ROW EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM outbox._poll WHERE destination_id = for_destination
               AND at BETWEEN clock_timestamp() - outbox._poll_lag() AND clock_timestamp()
               AND outbox._is_since_start(at)) THEN
        RETURN;
    ELSIF pg_try_advisory_xact_lock('outbox._poll'::regclass::oid::int, for_destination) THEN
        INSERT INTO outbox._poll VALUES (for_destination, clock_timestamp())
        ON CONFLICT (destination_id) DO UPDATE SET at = excluded.at;
    END IF;
END $$;

-- When a worker last asked for a destination, to the second.
CREATE FUNCTION outbox._served_at(destination text) RETURNS timestamptz
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A standby cannot read an unlogged table.
    IF pg_is_in_recovery() THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT date_trunc('second', at) FROM outbox._poll
            WHERE destination_id = (SELECT id FROM outbox._settings WHERE name = destination)
              AND outbox._is_since_start(at));
END $$;
