CREATE FUNCTION outbox.unsubscribe(
    destination text,
    topic text DEFAULT NULL,
    type text DEFAULT NULL,
    source text DEFAULT 'default',
    reason text DEFAULT NULL,
    actor text DEFAULT NULL
) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._change_subscription('unsubscribe', destination, topic, type, source,
                                       reason, actor);
END $$;
COMMENT ON FUNCTION outbox.unsubscribe IS
    'Undoes the subscribe that had these arguments. False if there was none.';
