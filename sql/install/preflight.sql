-- What must be true of the database, for either engine.
DO $$
DECLARE
    creator text;
BEGIN
    IF getdatabaseencoding() <> 'UTF8' THEN
        RAISE feature_not_supported USING MESSAGE =
            format('outbox needs a UTF8 database, but this one is %s', getdatabaseencoding());
    END IF;
    -- Our functions run as their owner, and could be made to call an overload that another role has
    -- added to the schema. So only the schema's owner may create objects in it.
    FOR creator IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = 'outbox' AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA outbox FROM %s CASCADE', creator);
    END LOOP;
END $$;
