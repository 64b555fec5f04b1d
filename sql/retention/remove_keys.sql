-- Removes the key and the idempotency key from settled entries, and every stored hash of either.
CREATE FUNCTION outbox._remove_keys(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE outbox._message SET key = NULL, idempotency_key = NULL, long_key = false, erased = true
    WHERE id = ANY (entry_ids);
    PERFORM outbox._free_keys(entry_ids);
    DELETE FROM outbox._keyed_copy WHERE id = ANY (entry_ids);
    UPDATE outbox._state SET lane = -id, last_failure = NULL WHERE id = ANY (entry_ids);
    DELETE FROM outbox._purging WHERE id = ANY (entry_ids);
END $$;

-- Completes the purge of tombstones that had to keep their key until they were settled. Entries
-- that are not in _purging are ignored. An entry that an operator has locked is skipped, and
-- housekeep completes its purge later.
CREATE FUNCTION outbox._finish_purges(settled bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (TABLE outbox._purging) THEN
        PERFORM outbox._remove_keys(ARRAY(
            SELECT id FROM outbox._message
            WHERE id = ANY (ARRAY(SELECT id FROM outbox._purging WHERE id = ANY (settled)))
            FOR UPDATE SKIP LOCKED));
    END IF;
END $$;

-- The part of housekeep that completes the purge of settled tombstones. Returns how many it has
-- completed. The native engine's fast ack of a whole lease does not check _purging.
--
-- It examines only so many, to stay within a statement_timeout. The choice is random, so that
-- tombstones that still wait cannot hide the others for good.
CREATE FUNCTION outbox._sweep_purges(most int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    examined bigint[] := ARRAY(SELECT id FROM outbox._purging ORDER BY random() LIMIT 100000);
    settled bigint[] := ARRAY(SELECT id FROM outbox.entries
                              WHERE id = ANY (examined) AND status IN ('done', 'discarded')
                              LIMIT most);
BEGIN
    PERFORM outbox._finish_purges(settled);
    RETURN cardinality(settled) - (SELECT count(*) FROM outbox._purging WHERE id = ANY (settled));
END $$;
