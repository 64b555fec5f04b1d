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
