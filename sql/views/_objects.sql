CREATE VIEW outbox._objects AS
SELECT o.kind, o.privilege, o.oid, o.name, o.identity, o.acl, o.owner
FROM (SELECT 'FUNCTION', 'EXECUTE', oid, proname, oid::regprocedure::text,
             coalesce(proacl, acldefault('f', proowner)), proowner, pronamespace
      FROM pg_proc
      UNION ALL
      SELECT 'TABLE', 'SELECT', oid, relname, oid::regclass::text, relacl, relowner, relnamespace
      FROM pg_class WHERE relkind IN ('r', 'v', 'S')
      UNION ALL
      SELECT 'SCHEMA', 'USAGE', oid, nspname, nspname::text, nspacl, nspowner, oid FROM pg_namespace
     ) o (kind, privilege, oid, name, identity, acl, owner, schema)
WHERE o.schema = 'outbox'::regnamespace
  AND (o.kind = 'SCHEMA' OR o.name ^@ '_'
       OR o.name IN (SELECT unnest(objects) FROM outbox._rights()));
COMMENT ON VIEW outbox._objects IS 'Private. The schema and what we have put into it, with rights.';
