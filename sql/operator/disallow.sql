CREATE FUNCTION outbox.disallow(role text, access text, destination text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    PERFORM outbox._check_permission(role, access, destination);
    PERFORM outbox._follow_renames();
    DELETE FROM outbox._permission p
    WHERE (p.role, p.access, p.destination) = (role, access, coalesce(destination, ''));
    -- With or without a row, which a test cleaner may have removed. Another access keeps its share.
    PERFORM outbox._revoke_unlisted(role, rights.objects)
    FROM outbox._rights() rights WHERE rights.access IN (access, 'owner');
    PERFORM outbox._write_audit('disallow', format('%s as %s', role, access), NULL, ARRAY[NULL::bigint],
                           destination);
END $$;
COMMENT ON FUNCTION outbox.disallow IS 'Takes back what allow has given.';
