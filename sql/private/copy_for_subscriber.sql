-- Copies an entry to another destination, which can neither refuse it nor make the caller fail.
CREATE FUNCTION outbox._copy_for_subscriber(original outbox._message, subscriber int, cause text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    most_bytes int := outbox._reserve_destination(
        (SELECT name FROM outbox._settings WHERE id = subscriber));
    copy_id bigint;
BEGIN
    -- It has been dropped since the subscription was read.
    IF most_bytes IS NULL THEN
        RETURN;
    END IF;
    copy_id := outbox._store_copy(original, subscriber, cause);
    IF original.idempotency_key IS NOT NULL THEN
        INSERT INTO outbox._keyed_copy (digest, id)
        VALUES (outbox._digest(original.destination_id::text, original.idempotency_key), copy_id);
    END IF;
    IF octet_length(original.body) > most_bytes THEN
        PERFORM outbox._refuse_copy(
            subscriber, copy_id, outbox._lane_of(copy_id, original.key, original.not_before),
            format('the payload is %s bytes, and max_payload_bytes here is %s',
                   octet_length(original.body), most_bytes));
    END IF;
END $$;
