-- rights.sql leaves these objects with the rights that administrators have given them.
SELECT set_config('outbox.installed_objects', array_agg(oid)::text, true)
FROM (SELECT oid FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace
      UNION ALL
      SELECT oid FROM pg_class WHERE relnamespace = 'outbox'::regnamespace) installed;

-- Replacing a function changes its xmin, so drop_outdated.sql can tell which ones were left.
SELECT set_config('outbox.installed_functions', string_agg(concat(oid, ':', xmin), ' '), true)
FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace;
