-- Gives an idempotency key to an entry. False if another holds it. It trusts no snapshot, and waits
-- for a transaction that is taking or freeing the key.
CREATE FUNCTION outbox._hold_key(wanted uuid, for_entry bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox._held_key (digest, entry_id) VALUES (wanted, for_entry)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN true;
    END IF;
    -- Whether we or housekeeping remove a key that has expired, the second attempt gets it.
    DELETE FROM outbox._held_key WHERE digest = wanted AND free_at <= clock_timestamp();
    INSERT INTO outbox._held_key (digest, entry_id) VALUES (wanted, for_entry)
    ON CONFLICT DO NOTHING;
    RETURN FOUND;
END $$;
