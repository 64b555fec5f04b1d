-- Writers and workers lock these in different orders, so waiting for one while holding another
-- could deadlock. Take all of them or none, and never wait as long as deadlock_timeout.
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
            -- Every enqueue and claim opens this one, so the rest soon falls quiet.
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
