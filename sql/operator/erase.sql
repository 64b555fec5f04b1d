CREATE FUNCTION outbox.erase(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    erased bigint[];
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._within_reach('erase', ids);
    -- A claim can take an entry while we look for it; the next round finds it in that lease.
    FOR round IN 1..100 LOOP
        PERFORM outbox._discard(own, even_if_leased => true);
        EXIT WHEN NOT EXISTS (SELECT FROM outbox.entries
                              WHERE id = ANY (own) AND status IN ('open', 'blocked'));
        IF round = 100 THEN
            RAISE object_in_use USING MESSAGE =
                'workers keep moving these entries; pause the destination and try again';
        END IF;
    END LOOP;
    WITH emptied AS (UPDATE outbox._message SET body = NULL, headers = NULL, erased = true
                     WHERE id = ANY (own) RETURNING id)
    SELECT coalesce(array_agg(id), '{}') INTO erased FROM emptied;
    -- It may quote the payload.
    UPDATE outbox._state SET last_failure = NULL WHERE id = ANY (erased);
    PERFORM outbox._record('erase', reason, actor, erased);
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(erased)) THEN 'erased' ELSE 'not_found' END
    FROM outbox._each(ids) ORDER BY place;
END $$;
COMMENT ON FUNCTION outbox.erase IS
    'Removes the payload, headers and last failure of entries, and discards the unsent.';
