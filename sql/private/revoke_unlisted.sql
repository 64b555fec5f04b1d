-- Takes from a role its grants on these functions and views, but not the listed ones.
CREATE FUNCTION outbox._revoke_unlisted(from_role text, names name[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('REVOKE %s ON %s %s FROM %I CASCADE', privilege, kind, identity, role)
        FROM outbox._unlisted_grants WHERE role = from_role AND name = ANY (names)
    LOOP
        EXECUTE statement;
    END LOOP;

    -- The right to the schema would keep DROP ROLE from working.
    IF (SELECT bool_and(o.kind = 'SCHEMA' AND held.grantee <> o.owner)
        FROM outbox._objects o, aclexplode(o.acl) held
        WHERE held.grantee = to_regrole(quote_ident(from_role))) THEN
        EXECUTE format('REVOKE USAGE ON SCHEMA outbox FROM %I', from_role);
    END IF;
END $$;
