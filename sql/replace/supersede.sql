-- Whether an entry was replaced while leased. If such an entry leaves its lease undelivered, it is
-- discarded, and never retried or blocked.
CREATE FUNCTION outbox._is_superseded(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM outbox._superseded WHERE id = entry_id);
END $$;

-- Discards open entries for replace. A leased entry may be on its way to the sink, so it is only
-- marked in _superseded. _hand_back discards a marked entry if it leaves its lease undelivered.
CREATE FUNCTION outbox._supersede(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint;
BEGIN
    FOREACH entry_id IN ARRAY ARRAY(
        SELECT id FROM outbox.entries WHERE id = ANY (entry_ids) AND status = 'open' ORDER BY id)
    LOOP
        IF NOT outbox._take_back(entry_id) THEN
            INSERT INTO outbox._superseded VALUES (entry_id) ON CONFLICT DO NOTHING;
            PERFORM outbox._release_keys(ARRAY[entry_id], NULL);
        END IF;
    END LOOP;
END $$;

-- The deferred trigger on _superseded. Workers cannot see a mark until it is committed, so a worker
-- may have handed the entry back in the meantime. This trigger discards such an entry.
CREATE FUNCTION outbox._supersede_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- If the entry is still leased, this call only locks its lane. The worker then cannot hand the
    -- entry back until the mark is committed.
    PERFORM outbox._discard(ARRAY[NEW.id], even_if_leased => false);
    -- The call above may have waited for a worker that blocked the entry.
    PERFORM outbox._discard(ARRAY[id], even_if_leased => false)
    FROM outbox._state WHERE id = NEW.id AND status = 'blocked';
    RETURN NULL;
END $$;
