-- PostgreSQL records in pg_init_privs the grants that an extension's script makes or finds, and
-- pg_dump leaves those grants out. A restore runs a fresh installation, which knows none of the
-- users' roles, so their grants would be lost. The record must therefore list only what a fresh
-- installation grants. No SQL command edits the record, so this script updates the catalog.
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

-- From PostgreSQL 17 on, each role in pg_init_privs also has a row in pg_shdepend, which would make
-- DROP ROLE fail.
DELETE FROM pg_shdepend
WHERE deptype = 'i' AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND objid IN (SELECT oid FROM outbox._objects) AND refobjid NOT IN (
      SELECT grantee FROM pg_init_privs, aclexplode(initprivs)
      WHERE (classoid, objoid) = (classid, objid));
