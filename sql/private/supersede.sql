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
