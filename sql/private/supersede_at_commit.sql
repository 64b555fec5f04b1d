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
