-- Makes every grant that the view _grants lists and a role lacks. Returns whether any was missing.
CREATE FUNCTION outbox._grant_missing() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON %s %s TO %I', privilege, kind, identity, role)
        FROM outbox._grants WHERE NOT is_granted
        GROUP BY role, privilege, kind, identity ORDER BY role
    LOOP
        EXECUTE statement;
    END LOOP;
    RETURN FOUND;
END $$;

-- Revokes a role's grants on the named functions and views, except the grants that
-- outbox.permissions accounts for.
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

    -- If the role has only its USAGE on the schema left, revoke that too. It would make DROP ROLE
    -- fail.
    IF (SELECT bool_and(o.kind = 'SCHEMA' AND held.grantee <> o.owner)
        FROM outbox._objects o, aclexplode(o.acl) held
        WHERE held.grantee = to_regrole(quote_ident(from_role))) THEN
        EXECUTE format('REVOKE USAGE ON SCHEMA outbox FROM %I', from_role);
    END IF;
END $$;

-- Gives objects the rights of a new installation, and no others.
CREATE FUNCTION outbox._reset_rights(objects oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    -- Revoke PUBLIC's default right to execute, and whatever ALTER DEFAULT PRIVILEGES has granted.
    FOR statement IN
        SELECT DISTINCT format('REVOKE ALL ON %s %s FROM %s', kind, identity,
                               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM outbox._objects, aclexplode(acl)
        WHERE oid = ANY (objects) AND grantee <> owner AND kind <> 'SCHEMA'
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM outbox._grant_missing();
END $$;

-- The part of repair that restores grants. allow calls it too, because after a restore without
-- privileges, any role that gets USAGE on the schema could execute every function.
CREATE FUNCTION outbox._repair_rights() RETURNS TABLE (problem text, action text)
LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._follow_renames() THEN
        RETURN QUERY VALUES ('role renamed', 'stored its new name');
    END IF;
    IF EXISTS (TABLE outbox._stripped) THEN
        PERFORM outbox._reset_rights(ARRAY(SELECT oid FROM outbox._objects));
        RETURN QUERY VALUES ('rights lost', 'set the rights on every function and view anew');
    ELSIF outbox._grant_missing() THEN
        RETURN QUERY VALUES ('rights lost', 'granted again what outbox.permissions lists');
    END IF;
END $$;
