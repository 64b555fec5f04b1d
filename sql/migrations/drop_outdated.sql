-- Drops the private functions that the upgrade has not replaced, since this version lacks them.
-- note_installed.sql has recorded which functions existed before the upgrade.
DO $$
DECLARE
    outdated text := (
        SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE pronamespace = 'outbox'::regnamespace AND proname ^@ '_'
          AND concat(oid, ':', xmin)
              = ANY (string_to_array(current_setting('outbox.installed_functions', true), ' ')));
BEGIN
    IF outdated IS NOT NULL THEN
        EXECUTE 'DROP FUNCTION ' || outdated;
    END IF;
END $$;
