-- Drops the SQL engine, which stands in the schema @SCHEMA@. CASCADE is not used, so that no
-- object of a user's is dropped with it.
DO $$
DECLARE
    engine CONSTANT oid := '@SCHEMA@'::regnamespace;
    -- Private objects are recognised by their leading underscore, because the SQL engine has some
    -- that the extension does not know. Public objects are recognised by this list.
    public name[] := ARRAY(SELECT unnest(objects) FROM outbox._rights());
    statement text;
    dependants text;
    own_timeout text := current_setting('lock_timeout');
    deadline timestamptz := clock_timestamp() + '40 s';
BEGIN
    -- A worker that is inside outbox.wait keeps its locks on our sequences, for up to 30 s, and soon
    -- asks for a table that the caller has locked. Waiting for it would be a deadlock. So wait in
    -- turns that are shorter than deadlock_timeout, until that worker has given up.
    SET LOCAL lock_timeout = '100 ms';
    LOOP
        BEGIN
            -- LOCK does not take a sequence. This changes nothing, and locks it.
            FOR statement IN
                SELECT format('ALTER SEQUENCE %s NO CYCLE', oid::regclass) FROM pg_class
                WHERE relnamespace = engine AND relkind = 'S' AND relname ^@ '_'
            LOOP
                EXECUTE statement;
            END LOOP;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF clock_timestamp() > deadline THEN
                RAISE;
            END IF;
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', own_timeout, true);

    FOR statement IN
        SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE pronamespace = engine
        UNION ALL
        SELECT 'DROP RULE IF EXISTS keep_own_hash ON @SCHEMA@._hash'
        UNION ALL
        SELECT 'DROP VIEW ' || string_agg(oid::regclass::text, ', ') FROM pg_class
        WHERE relnamespace = engine AND relkind = 'v' AND (relname ^@ '_' OR relname = ANY (public))
        UNION ALL
        SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE pronamespace = engine AND (proname ^@ '_' OR proname = ANY (public))
        UNION ALL
        (SELECT format('DROP %s IF EXISTS %s',
                       CASE relkind WHEN 'r' THEN 'TABLE' WHEN 'S' THEN 'SEQUENCE' ELSE 'TYPE' END,
                       string_agg(oid::regclass::text, ', '))
         FROM pg_class WHERE relnamespace = engine AND relkind IN ('r', 'S', 'c') AND relname ^@ '_'
         GROUP BY relkind ORDER BY relkind <> 'r')
        UNION ALL
        SELECT 'DROP DOMAIN IF EXISTS @SCHEMA@._caller; DROP SCHEMA @SCHEMA@'
    LOOP
        EXECUTE statement;
    END LOOP;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS dependants = PG_EXCEPTION_DETAIL;
    RAISE dependent_objects_still_exist USING MESSAGE = format(
        'drop what is built on the outbox first: %s',
        replace(dependants, '@SCHEMA@', 'outbox'));
END $$;
