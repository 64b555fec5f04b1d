-- Locks and returns those of the entries that are blocked.
CREATE FUNCTION outbox._lock_blocked(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM outbox._state
                 WHERE id = ANY (entry_ids) AND status = 'blocked' ORDER BY id FOR UPDATE);
END $$;
