-- roles.sql leaves these with the rights that administrators have given them.
SELECT set_config('outbox.installed_objects', array_agg(objid)::text, true)
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
WHERE deptype = 'e' AND extname = 'outbox';
