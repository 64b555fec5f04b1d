CREATE FUNCTION outbox.disallow(role text, access text, destination text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    statement text;
BEGIN
    PERFORM outbox._check_permission(role, access, destination);
    LOCK outbox._permission IN EXCLUSIVE MODE;
    DELETE FROM outbox._permission p
    WHERE (p.role, p.access, p.destination) = (role, access, coalesce(destination, ''));
    -- With or without a row, which a test cleaner may have removed. Another access keeps its share.
    FOR statement IN
        SELECT format('REVOKE %s ON %s %s FROM %I', o.privilege, o.kind, o.identity, role)
        FROM outbox._rights() rights
        JOIN outbox._objects o ON o.name = ANY (rights.objects)
        JOIN pg_roles r ON r.rolname = role AND r.oid <> o.owner
        WHERE rights.access = access
          AND o.oid NOT IN (SELECT g.oid FROM outbox._grants g WHERE g.role = role)
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM outbox._record('disallow', format('%s as %s', role, access), NULL, '{NULL}',
                           destination);

    -- The right to the schema would keep DROP ROLE from working.
    IF (SELECT bool_and(o.kind = 'SCHEMA' AND r.oid <> o.owner)
        FROM outbox._objects o, aclexplode(o.acl) held JOIN pg_roles r ON r.oid = held.grantee
        WHERE r.rolname = role) THEN
        EXECUTE format('REVOKE USAGE ON SCHEMA outbox FROM %I', role);
    END IF;
END $$;
COMMENT ON FUNCTION outbox.disallow IS 'Takes back what allow has given.';
