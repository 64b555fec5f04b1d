-- Records the objects that exist before the upgrade. install/rights.sql does not reset their
-- rights, so the grants that administrators have made survive.
SELECT set_config('outbox.installed_objects', array_agg(oid)::text, true)
FROM (SELECT oid FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace
      UNION ALL
      SELECT oid FROM pg_class WHERE relnamespace = 'outbox'::regnamespace) installed;

-- Replacing a function changes its xmin, so drop_outdated.sql can tell which functions the upgrade
-- did not replace.
SELECT set_config('outbox.installed_functions', string_agg(concat(oid, ':', xmin), ' '), true)
FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace;
