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
