-- Records this engine's hash, unless one is recorded.
CREATE FUNCTION outbox._note_hash() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (TABLE outbox._hash) THEN
        INSERT INTO outbox._hash (name, installed_at) VALUES (outbox._hash_name(), now());
    END IF;
END $$;
