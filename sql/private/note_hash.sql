-- Records this engine's hash, unless one is recorded.
CREATE FUNCTION outbox._note_hash() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Under SERIALIZABLE, reading the empty table would make the first two writers conflict.
    IF current_setting('outbox.noted_hash', true) = 'on' THEN
        RETURN;
    ELSIF pg_relation_size('outbox._hash') > 0 THEN
        IF EXISTS (TABLE outbox._hash) THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO outbox._hash (name, installed_at) VALUES (outbox._hash_name(), now());
    PERFORM set_config('outbox.noted_hash', 'on', true)
    WHERE current_setting('transaction_isolation') = 'serializable';
END $$;
