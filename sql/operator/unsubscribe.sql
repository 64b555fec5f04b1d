CREATE FUNCTION outbox._unsubscribe_as(
    caller outbox._caller, destination text, topic text, type text, source text, reason text,
    actor text
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._change_subscription(caller, 'unsubscribe', destination, topic, type,
                                       source, reason, actor);
END $$;

CREATE FUNCTION outbox.unsubscribe(
    destination text,
    topic text DEFAULT NULL,
    type text DEFAULT NULL,
    source text DEFAULT 'default',
    reason text DEFAULT NULL,
    actor text DEFAULT NULL
) RETURNS boolean
LANGUAGE sql AS $$
SELECT outbox._unsubscribe_as(current_user, destination, topic, type, source, reason, actor)
$$;
COMMENT ON FUNCTION outbox.unsubscribe IS
    'Undoes the subscribe that had these arguments. False if there was none.';
