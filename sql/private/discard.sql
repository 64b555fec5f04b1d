-- Discards open and blocked entries, and returns those it did.
CREATE FUNCTION outbox._discard(entry_ids bigint[], even_if_leased boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    discarded bigint[] := outbox._lock_blocked(entry_ids);
BEGIN
    discarded := discarded || outbox._withdraw(entry_ids, even_if_leased);
    PERFORM outbox._let_go(discarded);
    PERFORM outbox._free_keys(discarded);
    UPDATE outbox._state SET status = 'discarded', next_attempt_at = NULL, unreported = false
    WHERE id = ANY (discarded);
    PERFORM outbox._write_receipts(destination_id, array_agg(id))
    FROM outbox._state WHERE id = ANY (discarded) GROUP BY destination_id;
    RETURN discarded;
END $$;
