-- Does subscribe or unsubscribe, and says whether that changed anything.
CREATE FUNCTION outbox._change_subscription(
    caller name, action name, destination text, topic text, type text, source text,
    reason text, actor text
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    wanted outbox._subscription;
BEGIN
    PERFORM outbox._check_size('reason', reason, 4096), outbox._check_size('actor', actor, 1024);
    source := coalesce(source, 'default');
    wanted := outbox._subscription_of(caller, action, destination, topic, type, source);
    IF action = 'subscribe' THEN
        INSERT INTO outbox._subscription SELECT wanted.* ON CONFLICT DO NOTHING;
    ELSE
        DELETE FROM outbox._subscription s WHERE s = wanted;
    END IF;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM outbox._write_audit(
        action::text, concat_ws(': ', reason, jsonb_strip_nulls(
            jsonb_build_object('source', source, 'topic', topic, 'type', type))),
        actor, ARRAY[NULL::bigint], destination);
    RETURN true;
END $$;
