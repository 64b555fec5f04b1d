-- PostgreSQL takes every grant that an extension's script makes or finds for part of the extension,
-- and pg_dump leaves those out. A restore runs a fresh installation, which knows none of the users'
-- roles. So the record must have only what a fresh installation grants. No command changes it.
UPDATE pg_init_privs SET initprivs = ARRAY(
    SELECT item FROM unnest(initprivs) AS item
    WHERE EXISTS (
        SELECT FROM aclexplode(ARRAY[item])
        WHERE grantee IN (o.owner, 'pg_database_owner'::regrole)
           OR (grantee = 0 AND o.name IN (SELECT unnest(objects) FROM outbox._rights()
                                          WHERE access = 'public'))))
FROM outbox._objects o
WHERE objoid = o.oid AND classoid = CASE o.kind WHEN 'FUNCTION' THEN 'pg_proc'::regclass
                                                WHEN 'TABLE' THEN 'pg_class'::regclass
                                                ELSE 'pg_namespace'::regclass END;

-- From PostgreSQL 17 on, each role in that record also has a row here, which stops DROP ROLE.
DELETE FROM pg_shdepend
WHERE deptype = 'i' AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND objid IN (SELECT oid FROM outbox._objects) AND refobjid NOT IN (
      SELECT grantee FROM pg_init_privs, aclexplode(initprivs)
      WHERE (classoid, objoid) = (classid, objid));
