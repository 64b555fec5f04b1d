-- The destinations for which a role may use any of these functions or views. NULL is all of them.
--
-- Until some role is confined, PostgreSQL's own check of rights is enough. After that, a caller
-- who has come in through another role's function or view reaches nothing.
CREATE FUNCTION outbox._reach(caller name, used name[]) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM outbox._permission WHERE destination <> '') THEN
        RETURN NULL;
    END IF;
    RETURN (
        WITH permitted AS (
            SELECT coalesce(to_regrole(quote_ident(role)), role_oid) AS role, destination
            FROM outbox._permission JOIN outbox._rights() USING (access) WHERE objects && used),
        own AS (
            SELECT destination FROM permitted WHERE pg_has_role(caller, role, 'USAGE'))
        SELECT CASE
            WHEN NOT EXISTS (SELECT FROM permitted WHERE destination <> '') THEN NULL
            WHEN '' IN (TABLE own) THEN NULL
            -- As their owner, through one of the four roles, or by a grant made by hand.
            WHEN EXISTS (
                SELECT FROM outbox._objects o
                LEFT JOIN aclexplode(o.acl) held ON held.privilege_type = o.privilege
                WHERE o.name = ANY (used)
                  AND (pg_has_role(caller, o.owner, 'USAGE') OR held.grantee = 0
                       OR (o.kind = 'TABLE' AND pg_has_role(caller, 'pg_read_all_data', 'USAGE'))
                       OR (pg_has_role(caller, held.grantee, 'USAGE')
                           AND held.grantee NOT IN (SELECT role FROM permitted)))) THEN NULL
            ELSE ARRAY(SELECT destination COLLATE "default" FROM own) END);
END $$;
