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

-- Completes the purge of those of these settled entries that had to wait. It passes over one that
-- an operator has locked, and housekeep comes back to it.
CREATE FUNCTION outbox._finish_purges(settled bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (TABLE outbox._purging) THEN
        PERFORM outbox._remove_keys(ARRAY(
            SELECT id FROM outbox._message
            WHERE id = ANY (ARRAY(SELECT id FROM outbox._purging WHERE id = ANY (settled)))
            FOR UPDATE SKIP LOCKED));
    END IF;
END $$;
