-- Frees the idempotency keys and sequence numbers of entries.
CREATE FUNCTION outbox._free_keys(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM outbox._held_key WHERE entry_id = ANY (entry_ids);
    DELETE FROM outbox._held_sequence WHERE entry_id = ANY (entry_ids);
END $$;
