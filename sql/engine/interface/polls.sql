-- Records that a worker has asked for this destination's entries, for _polled_at to report. It
-- writes nothing if a recent enough record exists.
CREATE FUNCTION outbox._note_poll(for_destination int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- While an old snapshot lives, the row in _poll gathers dead versions and gets slow to read. So
    -- each connection reads it at most once a second, and keeps that second in this setting.
    own_note text := outbox._setting_for('polled', for_destination);
    this_second text := for_destination || ' ' || floor(date_part('epoch', clock_timestamp()));
BEGIN
    IF current_setting(own_note, true) = this_second THEN
        RETURN;
    END IF;
    PERFORM set_config(own_note, this_second, false);
    -- Take the writer's lock before reading the table; _lock_for_writing says why.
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

-- When a worker last asked for a destination's entries, truncated to the second. NULL if no worker
-- has asked since the server started.
CREATE FUNCTION outbox._polled_at(for_destination int) RETURNS timestamptz
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A standby cannot read an unlogged table.
    IF pg_is_in_recovery() THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT date_trunc('second', at) FROM outbox._poll
            WHERE destination_id = for_destination AND outbox._is_since_start(at));
END $$;
