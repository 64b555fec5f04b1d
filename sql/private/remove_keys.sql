-- Removes from settled entries their key and idempotency key, and every hash of those.
CREATE FUNCTION outbox._remove_keys(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE outbox._message SET key = NULL, idempotency_key = NULL, long_key = false, erased = true
    WHERE id = ANY (entry_ids);
    PERFORM outbox._free_keys(entry_ids);
    -- An application that has one of these locked is removing it.
    DELETE FROM outbox._keyed_copy WHERE id = ANY (ARRAY(
        SELECT id FROM outbox._keyed_copy WHERE id = ANY (entry_ids) FOR UPDATE SKIP LOCKED));
    UPDATE outbox._state SET lane = -id, last_failure = NULL WHERE id = ANY (entry_ids);
    DELETE FROM outbox._purging WHERE id = ANY (entry_ids);
END $$;
