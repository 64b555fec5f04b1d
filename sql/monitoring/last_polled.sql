-- The id under which a destination's polls are noted. A relay asks for all endpoints at once, so
-- they share an id that no destination has.
CREATE FUNCTION outbox._poll_id(destination_id int, is_endpoint boolean) RETURNS int
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN is_endpoint THEN 2147483647 ELSE destination_id END;

CREATE FUNCTION outbox._last_polled_as(caller outbox._caller, destination text)
RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    polled_id int :=
        outbox._managed_destination(caller, 'last_polled', coalesce(destination, 'default'));
BEGIN
    RETURN (SELECT outbox._polled_at(outbox._poll_id(id, is_endpoint))
            FROM outbox._settings WHERE id = polled_id);
END $$;

CREATE FUNCTION outbox.last_polled(destination text DEFAULT 'default') RETURNS timestamptz
LANGUAGE sql AS $$
SELECT outbox._last_polled_as(current_user, destination)
$$;
COMMENT ON FUNCTION outbox.last_polled IS
    'When a worker last called claim, wait or settle for the destination, to the second. NULL if '
    'none has since the server started.';
