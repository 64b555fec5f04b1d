CREATE FUNCTION outbox._subscribe_as(
    caller outbox._caller, destination text, topic text, type text, source text, reason text,
    actor text
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._change_subscription(caller, 'subscribe', destination, topic, type,
                                       source, reason, actor);
END $$;

CREATE FUNCTION outbox.subscribe(
    destination text,
    topic text DEFAULT NULL,
    type text DEFAULT NULL,
    source text DEFAULT 'default',
    reason text DEFAULT NULL,
    actor text DEFAULT NULL
) RETURNS boolean
LANGUAGE sql AS $$
SELECT outbox._subscribe_as(current_user, destination, topic, type, source, reason, actor)
$$;
COMMENT ON FUNCTION outbox.subscribe IS
    'From now on, copies the matching entries of a source to the destination. False if it did '
    'already.';
