CREATE FUNCTION outbox._purge_as(caller outbox._caller, ids bigint[], reason text, actor text)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    wanted bigint[];
    purged bigint[] := '{}';
    hidden boolean[] := outbox._hidden(outbox._entitled(caller, 'purge'), '{purge}');
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    wanted := outbox._within_reach(caller, 'purge', ids);
    -- Erasing waits for a replay or a backfill under way, and the next round finds its copy.
    LOOP
        wanted := outbox._within_reach(caller, 'purge', ARRAY(
            SELECT unnest(outbox._family_of(wanted)) EXCEPT SELECT unnest(purged)));
        wanted := outbox._erase(wanted);
        EXIT WHEN wanted = '{}';
        purged := purged || wanted;
    END LOOP;

    UPDATE outbox._message SET key = NULL, idempotency_key = NULL, long_key = false
    WHERE id = ANY (purged);
    -- These hold hashes of the two keys.
    PERFORM outbox._free_keys(purged);
    DELETE FROM outbox._keyed_copy WHERE id = ANY (purged);
    UPDATE outbox._state SET lane = -id WHERE id = ANY (purged);
    PERFORM outbox._record('purge', reason, actor, purged);
    RETURN QUERY
    SELECT id, CASE WHEN id NOT IN (SELECT unnest(purged)) THEN 'not_found'
                    WHEN hidden IS NULL THEN 'purged'
                    WHEN EXISTS (SELECT FROM outbox._message m
                                 WHERE m.id = ANY (outbox._family_of(ARRAY[given.id]))
                                   AND hidden[m.destination_id]
                                   AND (NOT m.erased OR m.key IS NOT NULL
                                        OR m.idempotency_key IS NOT NULL))
                    THEN 'copies_remain' ELSE 'purged' END
    FROM outbox._each(ids) given ORDER BY place;
END $$;

CREATE FUNCTION outbox.purge(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._purge_as(current_user, ids, reason, actor)
$$;
COMMENT ON FUNCTION outbox.purge IS
    'Erases entries, their originals and all copies, and removes their keys too.';
