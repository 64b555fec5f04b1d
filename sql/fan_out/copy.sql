-- Stores and queues a copy of an entry on a destination, and returns the copy's id. The copy's
-- ancestors are recorded in _copy. The copy reserves neither an idempotency key nor a sequence
-- number.
CREATE FUNCTION outbox._store_copy(copy outbox._message, for_destination int, cause text)
RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    original_id bigint := copy.id;
BEGIN
    copy.destination_id := for_destination;
    copy.id := outbox._admit(for_destination, copy.key, copy.not_before, copy.expires_at);
    INSERT INTO outbox._message SELECT copy.*;
    IF copy.expires_at IS NOT NULL THEN
        INSERT INTO outbox._expiring VALUES (copy.expires_at, copy.id, for_destination);
    END IF;
    INSERT INTO outbox._copy VALUES (copy.id, original_id, cause);
    -- The copy inherits the original's ancestors. A subscription copies only new entries, which
    -- have none.
    IF cause <> 'subscription' THEN
        INSERT INTO outbox._copy
        SELECT copy.id, c.original_id, cause FROM outbox._copy c WHERE c.id = original_id;
    END IF;
    RETURN copy.id;
END $$;

-- Copies an entry to a subscribing destination. The subscriber's settings must not make the caller
-- fail. So a copy that exceeds the subscriber's max_payload_bytes is stored as blocked.
CREATE FUNCTION outbox._copy_for_subscriber(original outbox._message, subscriber int, cause text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    subscriber_name text;
    ttl interval;
    most_bytes int;
    copy_id bigint;
BEGIN
    SELECT d.name, d.ttl INTO subscriber_name, ttl FROM outbox._destination d
    WHERE d.id = subscriber AND NOT d.builtin;
    most_bytes := outbox._reserve_destination(coalesce(subscriber_name, 'default'));
    -- The subscriber has been dropped since the subscription was read.
    IF most_bytes IS NULL THEN
        RETURN;
    END IF;
    original.expires_at := outbox._expiry(ttl, original.not_before, original.body IS NULL);
    copy_id := outbox._store_copy(original, subscriber, cause);
    IF original.idempotency_key IS NOT NULL THEN
        INSERT INTO outbox._keyed_copy (digest, id)
        VALUES (outbox._digest(original.destination_id::text, original.idempotency_key), copy_id);
    END IF;
    IF octet_length(original.body) > most_bytes THEN
        original.id := copy_id;
        original.destination_id := subscriber;
        PERFORM outbox._refuse_large_copy(original, most_bytes);
    END IF;
END $$;

-- Copies a new entry once to each of its subscribers.
--
-- The caller passes the entry's whole row. Under SERIALIZABLE, reading the row from _message would
-- make any two writers conflict.
CREATE FUNCTION outbox._fan_out(original outbox._message, subscribers int[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    subscriber int;
BEGIN
    -- See _lock_for_writing.
    LOCK outbox._destination IN ROW EXCLUSIVE MODE;
    FOREACH subscriber IN ARRAY subscribers LOOP
        PERFORM outbox._copy_for_subscriber(original, subscriber, 'subscription');
    END LOOP;
END $$;
