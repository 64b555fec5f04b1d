-- Queues an entry's row anew on a destination, notes where it came from, and returns its id. The
-- copy holds no idempotency key and no sequence number.
CREATE FUNCTION outbox._store_copy(copy outbox._message, for_destination int, cause text)
RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    original_id bigint := copy.id;
BEGIN
    copy.destination_id := for_destination;
    copy.id := outbox._admit(for_destination, copy.key, copy.not_before);
    INSERT INTO outbox._message SELECT copy.*;
    INSERT INTO outbox._copy VALUES (copy.id, original_id, cause);
    -- What a subscription copies is new, and descends from nothing.
    IF cause <> 'subscription' THEN
        INSERT INTO outbox._copy
        SELECT copy.id, c.original_id, cause FROM outbox._copy c WHERE c.id = original_id;
    END IF;
    RETURN copy.id;
END $$;
