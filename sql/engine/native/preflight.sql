-- What must be true of the schema before the extension is created in it.
DO $$
BEGIN
    -- The owner of a schema can replace what is in it, and our functions run as a superuser. So the
    -- schema must belong to a superuser, and have no functions yet.
    IF NOT (SELECT rolsuper
            FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner WHERE nspname = 'outbox')
       OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace) THEN
        RAISE duplicate_schema USING MESSAGE =
            'a schema "outbox" exists that holds functions or is not owned by a superuser; rename '
            'it first';
    END IF;
    -- This is only a warning, because an error would also stop the restore of a dump.
    IF current_user = 'outbox'
       AND (SELECT strpos(reset_val, '$user') > 0 FROM pg_settings WHERE name = 'search_path') THEN
        RAISE WARNING 'a role named "outbox" now creates its tables in the schema outbox; %',
            'run ALTER ROLE outbox SET search_path = public';
    END IF;
END $$;
