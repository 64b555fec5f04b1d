-- Checks the arguments of subscribe and unsubscribe, and returns the row that they stand for.
CREATE FUNCTION outbox._subscription_of(
    caller name, used name, destination text, topic text, type text, source text
) RETURNS outbox._subscription LANGUAGE plpgsql AS $$
DECLARE
    wanted outbox._subscription;
BEGIN
    PERFORM outbox._require_read_committed(),
            outbox._check_one_line('topic', topic), outbox._check_one_line('type', type);
    -- Take the writer's lock before the table is read; see _lock_for_writing.
    LOCK outbox._destination IN ROW EXCLUSIVE MODE;
    -- This lock keeps out drop_destination. An enqueue only reads the table, so it does not wait.
    LOCK outbox._subscription IN EXCLUSIVE MODE;
    wanted.destination_id := outbox._managed_destination(caller, used, destination);
    wanted.source_id := outbox._managed_destination(caller, used, source);
    IF destination = source THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('destination "%s" cannot subscribe to itself; name another source', source);
    END IF;
    wanted.shape := outbox._shape_of(topic) || outbox._shape_of(type);
    wanted.ends := outbox._ends_of(topic, type, wanted.shape);
    wanted.topic := coalesce(topic, '');
    wanted.type := coalesce(type, '');
    RETURN wanted;
END $$;

-- The body of subscribe and unsubscribe. Returns whether the call changed anything.
CREATE FUNCTION outbox._change_subscription(
    caller name, action name, destination text, topic text, type text, source text,
    reason text, actor text
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    wanted outbox._subscription;
BEGIN
    PERFORM outbox._check_audit(reason, actor);
    source := coalesce(source, 'default');
    wanted := outbox._subscription_of(caller, action, destination, topic, type, source);
    IF action = 'subscribe' THEN
        IF topic <> btrim(topic) OR type <> btrim(type) THEN
            RAISE invalid_parameter_value USING MESSAGE =
                'a pattern must not begin or end with a space; write * where one is meant';
        END IF;
        INSERT INTO outbox._subscription SELECT wanted.* ON CONFLICT DO NOTHING;
    ELSE
        DELETE FROM outbox._history h
        WHERE (h.destination_id, h.source_id, h.topic, h.type)
              = (wanted.destination_id, wanted.source_id, wanted.topic, wanted.type);
        PERFORM outbox._wake(wanted.destination_id);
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
