-- Discards open and blocked entries, and returns those it did.
CREATE FUNCTION outbox._discard(entry_ids bigint[], even_if_leased boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    discarded bigint[] := outbox._lock_blocked(entry_ids);
BEGIN
    discarded := discarded || outbox._withdraw(entry_ids, even_if_leased);
    PERFORM outbox._stop_holding(discarded);
    PERFORM outbox._mark_discarded(discarded);
    RETURN discarded;
END $$;
