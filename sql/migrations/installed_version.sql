-- Notes the installed version of the SQL engine, or '' if there is none. It reads the text of
-- outbox.version() and does not call it, since the function's owner may not be trusted.
SELECT set_config('outbox.sql_engine_version', coalesce((
    SELECT substring(prosrc FROM '[0-9]+[.][0-9]+[.][0-9]+') FROM pg_proc
    WHERE pronamespace = to_regnamespace('outbox') AND proname = 'version'
      AND prosrc LIKE '%''sql''%'), ''), true);
