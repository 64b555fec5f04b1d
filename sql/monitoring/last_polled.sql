CREATE FUNCTION outbox._last_polled_as(caller outbox._caller, destination text)
RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._managed_destination(caller, 'last_polled', coalesce(destination, 'default'));
    RETURN outbox._served_at(coalesce(destination, 'default'));
END $$;

CREATE FUNCTION outbox.last_polled(destination text DEFAULT 'default') RETURNS timestamptz
LANGUAGE sql AS $$
SELECT outbox._last_polled_as(current_user, destination)
$$;
COMMENT ON FUNCTION outbox.last_polled IS
    'When a worker last called claim, wait or settle for the destination, to the second. NULL if '
    'none has since the server started.';
