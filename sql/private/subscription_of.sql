-- Checks the arguments of subscribe and unsubscribe, and returns the row that they stand for.
CREATE FUNCTION outbox._subscription_of(
    caller name, used name, destination text, topic text, type text, source text
) RETURNS outbox._subscription LANGUAGE plpgsql AS $$
DECLARE
    wanted outbox._subscription;
BEGIN
    PERFORM outbox._require_read_committed(),
            outbox._check_pattern('topic', topic), outbox._check_pattern('type', type);
    -- Keeps out drop_destination, and no enqueue.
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
