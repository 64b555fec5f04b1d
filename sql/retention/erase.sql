-- Discards the entries that are open or blocked. Then removes from all of the entries what may be
-- personal data: the payload, the headers and the last failure. Returns the ids that exist.
CREATE FUNCTION outbox._erase(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    emptied_ids bigint[];
BEGIN
    -- A claim can move an entry into a lease while _discard is searching for it. The next round
    -- finds the entry in that lease.
    FOR round IN 1..100 LOOP
        PERFORM outbox._discard(ids, even_if_leased => true);
        EXIT WHEN NOT EXISTS (SELECT FROM outbox.entries
                              WHERE id = ANY (ids) AND status IN ('open', 'blocked'));
        IF round = 100 THEN
            RAISE object_in_use USING MESSAGE =
                'workers keep moving these entries; pause the destination and try again';
        END IF;
    END LOOP;
    WITH emptied AS (UPDATE outbox._message SET body = NULL, headers = NULL, erased = true
                     WHERE id = ANY (ids) RETURNING id)
    SELECT coalesce(array_agg(id), '{}') INTO emptied_ids FROM emptied;
    -- A failure's reason may quote the payload.
    UPDATE outbox._state SET last_failure = NULL WHERE id = ANY (emptied_ids);
    RETURN emptied_ids;
END $$;

CREATE FUNCTION outbox._erase_as(caller outbox._caller, ids bigint[], reason text, actor text)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    erased bigint[];
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    erased := outbox._erase(outbox._allowed_ids(caller, 'erase', ids));
    PERFORM outbox._write_audit('erase', reason, actor, erased);
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(erased)) THEN 'erased' ELSE 'not_found' END
    FROM outbox._each(ids) ORDER BY place;
END $$;

CREATE FUNCTION outbox.erase(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._erase_as(current_user, ids, reason, actor)
$$;
COMMENT ON FUNCTION outbox.erase IS
    'Removes the payload, headers and last failure of entries, and discards the unsent.';
