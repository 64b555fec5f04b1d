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
