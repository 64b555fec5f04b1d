-- The open copies of a source's entries with an idempotency key. It forgets the settled ones, so
-- that a key which is replaced again and again does not get slower.
CREATE FUNCTION outbox._open_copies(source_id int, idempotency_key text) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    copies bigint[] := ARRAY(SELECT id FROM outbox._keyed_copy
                             WHERE digest = outbox._digest(source_id::text, idempotency_key));
BEGIN
    IF copies = '{}' THEN
        RETURN copies;
    END IF;
    DELETE FROM outbox._keyed_copy WHERE id = ANY (copies) AND id NOT IN (
        SELECT id FROM outbox.entries WHERE id = ANY (copies) AND status IN ('open', 'blocked'));
    RETURN ARRAY(SELECT id FROM outbox.entries WHERE id = ANY (copies) AND status = 'open');
END $$;
