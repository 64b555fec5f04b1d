-- What must be true before the SQL engine is upgraded from @FROM@.
DO $$
DECLARE
    owner name := (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'outbox');
    installed text := current_setting('outbox.sql_engine_version');
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'outbox') THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            'this script upgrades the SQL engine, but the database has the extension; '
            'run ALTER EXTENSION outbox UPDATE, or outbox-relay install';
    ELSIF installed <> '@FROM@' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'this script starts from outbox @FROM@, but the database has %s',
            coalesce(nullif(installed, ''), 'no outbox'));
    -- The owner can put any code into the outbox's functions and indexes, which the upgrade runs.
    ELSIF NOT pg_has_role(owner, 'USAGE')
       OR (current_setting('is_superuser') = 'on'
           AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = owner)) THEN
        RAISE insufficient_privilege USING MESSAGE =
            format('the outbox belongs to %I; connect as that role to upgrade it', owner);
    END IF;
    -- Switch to the owner's role. New objects must belong to the owner of the existing objects, and
    -- not to a member of that role.
    PERFORM set_config('role', owner, true) WHERE owner <> current_user;
END $$;
