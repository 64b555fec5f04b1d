-- Whether a leased entry was replaced, and so is discarded when it comes back, and never blocked.
CREATE FUNCTION outbox._is_superseded(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM outbox._superseded WHERE id = entry_id);
END $$;

-- Discards open entries for replace: now, or when they leave their lease undelivered.
CREATE FUNCTION outbox._supersede(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint;
BEGIN
    FOREACH entry_id IN ARRAY ARRAY(
        SELECT id FROM outbox.entries WHERE id = ANY (entry_ids) AND status = 'open' ORDER BY id)
    LOOP
        IF NOT outbox._take_back(entry_id) THEN
            INSERT INTO outbox._superseded VALUES (entry_id) ON CONFLICT DO NOTHING;
        END IF;
    END LOOP;
END $$;

-- The trigger for a superseded entry that has left its lease before workers could see the mark.
CREATE FUNCTION outbox._supersede_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- This locks its lane, so it cannot come back until the mark is committed.
    PERFORM outbox._discard(ARRAY[NEW.id], even_if_leased => false);
    -- The worker that we may have waited for could have blocked it.
    PERFORM outbox._discard(ARRAY[id], even_if_leased => false)
    FROM outbox._state WHERE id = NEW.id AND status = 'blocked';
    RETURN NULL;
END $$;
