SELECT outbox._note_hash();

-- pg_dump leaves out an extension's tables and sequences unless they are registered.
DO $$
DECLARE
    stored record;
BEGIN
    FOR stored IN
        SELECT c.oid, c.relname FROM pg_class c
        JOIN pg_depend d ON d.objid = c.oid AND d.classid = 'pg_class'::regclass AND d.deptype = 'e'
        JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'outbox'
        WHERE c.relkind IN ('r', 'S')
    LOOP
        PERFORM pg_extension_config_dump(
            stored.oid,
            CASE stored.relname WHEN '_destination' THEN 'WHERE NOT builtin' ELSE '' END);
    END LOOP;
END $$;
