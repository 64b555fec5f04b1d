-- Discards the unsent, removes what may be personal from all, and returns those that exist.
CREATE FUNCTION outbox._erase(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    emptied_ids bigint[];
BEGIN
    -- A claim can take an entry while we look for it; the next round finds it in that lease.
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
    -- It may quote the payload.
    UPDATE outbox._state SET last_failure = NULL WHERE id = ANY (emptied_ids);
    RETURN emptied_ids;
END $$;
