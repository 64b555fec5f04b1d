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
