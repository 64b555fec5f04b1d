-- rights.sql leaves these objects with the rights that administrators have given them.
SELECT set_config('outbox.installed_objects', array_agg(oid)::text, true)
FROM (SELECT oid FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace
      UNION ALL
      SELECT oid FROM pg_class WHERE relnamespace = 'outbox'::regnamespace) installed;
