-- Locks the outbox's tables and views for a migration. Writers and workers lock them in different
-- orders, so waiting for one table while holding another could deadlock. Each round therefore takes
-- all of the locks or none, and ends within the default deadlock_timeout if it can.
DO $$
DECLARE
    own_timeout text := current_setting('lock_timeout');
    deadline timestamptz := clock_timestamp() + '30 s';
    others regclass[] := ARRAY(
        SELECT oid FROM pg_class
        WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'v')
          -- Locking a view locks what it reads, and these read the catalogs.
          AND relname NOT IN ('_objects', '_grants', '_unlisted_grants', '_stripped')
        ORDER BY relkind, oid);
    -- Every enqueue and claim uses this table, so once it is locked the others soon become free.
    message CONSTANT regclass := 'outbox._message';
    message_timeout int := 500;
    awaited regclass;
    -- The transactions that had _message locked when they were last listed.
    holders text[];
    earlier_holders text[];
BEGIN
    WHILE clock_timestamp() < deadline LOOP
        BEGIN
            -- A transaction may have locked another table first, and then wait for our lock on
            -- _message. If such a table has stopped the last round, this round starts with it.
            IF awaited <> message THEN
                SET LOCAL lock_timeout = '400 ms';
                EXECUTE format('LOCK %s', awaited);
            ELSE
                PERFORM set_config('lock_timeout', message_timeout::text, true);
            END IF;
            awaited := message;
            LOCK outbox._message;
            SET LOCAL lock_timeout = '50 ms';
            FOREACH awaited IN ARRAY others LOOP
                EXECUTE format('LOCK %s', awaited);
            END LOOP;
            PERFORM set_config('lock_timeout', own_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.5 * random());
        END;

        -- If every earlier holder has ended, no long transaction is in the way. Then the writers
        -- need more time to finish, as when they queue for one row, and the next rounds wait
        -- longer.
        holders := ARRAY(
            SELECT virtualtransaction FROM pg_locks JOIN pg_database d ON d.oid = database
            WHERE datname = current_database() AND relation = message AND granted);
        IF awaited = message AND (holders && earlier_holders) IS NOT TRUE THEN
            IF earlier_holders IS NOT NULL THEN
                message_timeout := least(2 * message_timeout, 4000);
            END IF;
            earlier_holders := holders;
        END IF;
    END LOOP;
    RAISE lock_not_available USING MESSAGE = format(
        'a long transaction keeps using the outbox, or many keep %s locked; '
        'end it or pause them, then try again', awaited);
END $$;
