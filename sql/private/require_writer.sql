-- Refuses a caller who may not use an application's function for the destination. Anybody can call
-- the private half of such a function, so this checks the right to the public one too.
CREATE FUNCTION outbox._require_writer(caller name, used name, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF has_function_privilege(caller, ('outbox.' || used)::regproc, 'EXECUTE') IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE =
            format('permission denied for function %s', used);
    END IF;
    PERFORM outbox._require_reach(used, destination, caller);
END $$;
