-- What must be true before the SQL engine is upgraded from @FROM@.
DO $$
DECLARE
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
    END IF;
END $$;
