-- Before 0.3.0, a grant was access by itself. Whoever had access keeps it.
DO $$
DECLARE
    statement text;
BEGIN
    -- Version 0.2.0 found a renamed role by its oid alone.
    UPDATE outbox._permission SET cluster_id = (pg_control_system()).system_identifier
    WHERE to_regrole(quote_ident(role)) IS NULL
      AND role_oid IN (SELECT grantee FROM outbox._unlisted_grants);
    PERFORM outbox._repair_rights();

    -- Grants that were made by hand give no more than they name, so they cannot be listed as an
    -- allow. They go on working, and outbox.check() reports them.
    FOR statement IN
        SELECT DISTINCT
               format('GRANT EXECUTE ON FUNCTION outbox._everywhere_%s TO %I', access, role)
        FROM outbox._unlisted_grants, outbox._least_access(name) AS access
        WHERE name <> 'version' AND grantee NOT IN (
            SELECT holder FROM outbox._allowed WHERE destination <> '' AND holder IS NOT NULL)
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
