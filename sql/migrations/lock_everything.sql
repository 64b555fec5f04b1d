-- Locks the outbox's tables and views for a migration. Writers and workers lock them in different
-- orders, so waiting for one table while holding another could deadlock. Each round therefore takes
-- all of the locks or none, and waits less than the default deadlock_timeout.
DO $$
DECLARE
    own_timeout text := current_setting('lock_timeout');
    others text := (
        SELECT string_agg(oid::regclass::text, ', ' ORDER BY relkind DESC, oid) FROM pg_class
        WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'v')
          -- Locking a view locks what it reads, and these read the catalogs.
          AND relname NOT IN ('_objects', '_grants', '_unlisted_grants', '_stripped'));
BEGIN
    FOR round IN 1..60 LOOP
        BEGIN
            -- Every enqueue and claim uses _message, so once it is locked the other tables soon
            -- become free.
            SET LOCAL lock_timeout = '500 ms';
            LOCK outbox._message;
            SET LOCAL lock_timeout = '50 ms';
            EXECUTE 'LOCK ' || others;
            PERFORM set_config('lock_timeout', own_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.5 * random());
        END;
    END LOOP;
    RAISE lock_not_available USING MESSAGE =
        'a long transaction keeps using the outbox; end it, then try again';
END $$;
