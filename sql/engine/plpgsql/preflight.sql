-- Checks that the SQL engine can be installed, and creates its schema if need be.

DO $$
DECLARE
    installed text := current_setting('outbox.sql_engine_version');
BEGIN
    IF current_setting('server_version_num')::int < 140000 THEN
        RAISE feature_not_supported USING MESSAGE = 'outbox needs PostgreSQL 14 or later';
    ELSIF current_user = 'outbox'
       AND (SELECT strpos(reset_val, '$user') > 0 FROM pg_settings WHERE name = 'search_path') THEN
        RAISE invalid_schema_name USING MESSAGE =
            'a role named "outbox" would from now on create its tables in the schema outbox, where '
            'they hide its own; first run ALTER ROLE outbox SET search_path = public and reconnect';
    ELSIF to_regnamespace('outbox') IS NULL THEN
        CREATE SCHEMA outbox;
    ELSIF EXISTS (SELECT FROM pg_extension WHERE extname = 'outbox') THEN
        RAISE duplicate_object USING MESSAGE =
            'the outbox is installed already, as an extension; '
            'to upgrade it, run ALTER EXTENSION outbox UPDATE';
    ELSIF installed <> '' THEN
        RAISE duplicate_object USING MESSAGE = format(
            'outbox %1$s is installed already; to upgrade it, use the script that '
            '"outbox-relay install --print --from %1$s" prints', installed);
    -- An existing schema must be ours and have no functions. The owner of a schema can replace what
    -- is in it, and our functions run with the rights of the installing role.
    ELSIF NOT EXISTS (SELECT FROM pg_namespace
                      WHERE nspname = 'outbox' AND pg_get_userbyid(nspowner) = current_user)
       OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace) THEN
        RAISE duplicate_schema USING MESSAGE = format(
            'a schema "outbox" exists that holds functions or is not owned by %I; rename it first',
            current_user);
    END IF;
END $$;
