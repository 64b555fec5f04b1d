DO $$
DECLARE
    missing text;
BEGIN
    FOR missing IN
        SELECT name FROM outbox._rights(), concat('outbox_', access) AS name
        WHERE access NOT IN ('owner', 'public') AND to_regrole(name) IS NULL
    LOOP
        BEGIN
            EXECUTE format('CREATE ROLE %I NOLOGIN', missing);
        EXCEPTION
            WHEN duplicate_object OR unique_violation THEN
                NULL;  -- Another database is being installed into at the same moment.
            WHEN insufficient_privilege THEN
                NULL;  -- outbox.allow needs none of them.
        END;
    END LOOP;
END $$;

-- An upgrade names the installed objects, and changes the rights of new ones only.
SELECT outbox._reset_rights(ARRAY(
    SELECT oid FROM outbox._objects
    WHERE oid <> ALL (coalesce(nullif(current_setting('outbox.installed_objects', true), ''),
                               '{}')::oid[])));
