-- The first part of the install script: what must be true of the database.
\echo Use "CREATE EXTENSION outbox" to load this file. \quit

DO $$
DECLARE
    creator text;
BEGIN
    IF getdatabaseencoding() <> 'UTF8' THEN
        RAISE feature_not_supported USING MESSAGE =
            format('outbox needs a UTF8 database, but this one is %s', getdatabaseencoding());
    END IF;
    -- The owner of a schema can replace what is in it, and our functions run as a superuser.
    IF NOT (SELECT rolsuper
            FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner WHERE nspname = 'outbox')
       OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace) THEN
        RAISE duplicate_schema USING MESSAGE =
            'a schema "outbox" exists that holds functions or is not owned by a superuser; rename '
            'it first';
    END IF;
    -- So can anybody who may add an overload to it.
    FOR creator IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = 'outbox' AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA outbox FROM %s CASCADE', creator);
    END LOOP;
END $$;
