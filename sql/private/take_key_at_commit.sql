-- The trigger that gives a replacement its idempotency key.
CREATE FUNCTION outbox._take_key_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder bigint;
BEGIN
    DELETE FROM outbox._replacement WHERE (digest, entry_id) = (NEW.digest, NEW.entry_id);
    IF NOT FOUND THEN
        RETURN NULL;  -- This transaction has replaced or cancelled it in turn.
    END IF;
    -- If the former holder has been delivered meanwhile, a plain enqueue may have slipped in.
    LOOP
        holder := (SELECT entry_id FROM outbox._held_key WHERE digest = NEW.digest);
        PERFORM outbox._supersede(holder || ARRAY(
            SELECT id FROM outbox._copy WHERE original_id = holder AND cause = 'subscription'));
        DELETE FROM outbox._held_key WHERE (digest, entry_id) = (NEW.digest, holder);
        EXIT WHEN NOT EXISTS (SELECT FROM outbox.entries
                              WHERE id = NEW.entry_id AND status = 'open');
        INSERT INTO outbox._held_key (digest, entry_id) VALUES (NEW.digest, NEW.entry_id)
        ON CONFLICT DO NOTHING;
        EXIT WHEN FOUND;
    END LOOP;
    RETURN NULL;
END $$;
