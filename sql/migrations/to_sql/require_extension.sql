DO $$
DECLARE
    installed text := (SELECT extversion FROM pg_extension WHERE extname = 'outbox');
BEGIN
    IF installed IS DISTINCT FROM '@FROM@' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'this script starts from the extension outbox @FROM@, but the database has %s',
            coalesce(installed, 'no such extension'));
    ELSIF current_setting('is_superuser') = 'off' THEN
        RAISE insufficient_privilege USING MESSAGE = 'only a superuser can change the engine';
    END IF;
END $$;
