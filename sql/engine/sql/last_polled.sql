CREATE FUNCTION outbox.last_polled(destination text DEFAULT 'default') RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted int := outbox._managed_destination('last_polled', coalesce(destination, 'default'));
BEGIN
    -- A standby cannot read an unlogged table.
    IF pg_is_in_recovery() THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT date_trunc('second', at) FROM outbox._poll
            WHERE destination_id = wanted AND at > pg_postmaster_start_time());
END $$;
