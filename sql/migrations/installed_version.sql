-- Stores the installed version of the SQL engine in a setting, or '' if there is none. The version
-- is read from the source of outbox.version(). Calling that function would run code whose owner may
-- not be trusted.
SELECT set_config('outbox.sql_engine_version', coalesce((
    SELECT substring(prosrc FROM '[0-9]+[.][0-9]+[.][0-9]+') FROM pg_proc
    WHERE pronamespace = to_regnamespace('outbox') AND proname = 'version'
      AND prosrc LIKE '%''sql''%'), ''), true);
