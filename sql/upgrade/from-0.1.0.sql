-- Takes the tables from 0.1.0 to this version. The build appends every function, view and trigger.
\echo Use "ALTER EXTENSION outbox UPDATE" to load this file. \quit

-- Fails now, and not half-way, if this connection has loaded the old library.
DO $$
BEGIN
    CREATE FUNCTION outbox._trial() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_try_lock_lanes';
    DROP FUNCTION outbox._trial;
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE =
        'this connection has the old library of outbox; run ALTER EXTENSION in a new one';
END $$;

-- Writers and workers lock these in different orders, so waiting for one while holding another
-- could deadlock. Take all of them or none, and never wait as long as deadlock_timeout.
DO $$
DECLARE
    own_timeout text := current_setting('lock_timeout');
    others text := (
        SELECT string_agg(oid::regclass::text, ', ' ORDER BY relkind DESC, oid) FROM pg_class
        WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'v'));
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
        'a long transaction keeps using the outbox; end it, then run ALTER EXTENSION again';
END $$;

-- roles.sql leaves these with the rights that administrators have given them.
SELECT set_config('outbox.installed_objects', array_agg(objid)::text, true)
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
WHERE deptype = 'e' AND extname = 'outbox';

DROP TRIGGER forget ON outbox._ready;
DROP TRIGGER forget ON outbox._lane;
DROP TRIGGER forget ON outbox._lease;

ALTER TABLE outbox._lane ADD untried boolean;
CREATE INDEX _lane_untried ON outbox._lane (destination_id, due_at, first_id)
    WHERE due_at IS NOT NULL AND untried;

CREATE TABLE outbox._withdrawal (
    lease_id uuid NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (lease_id, id)
);
COMMENT ON TABLE outbox._withdrawal IS
    'Private. Entries that leave their lease when this transaction commits. No row outlives it.';

DROP FUNCTION outbox._setback, outbox._retry_later, outbox._give_up;
