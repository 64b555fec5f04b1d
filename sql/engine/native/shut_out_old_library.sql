-- The library of 0.1.0 knows no subscriptions and no confined roles, and an open connection keeps
-- it. So enqueue is bound to symbols that it lacks, and whose names say what to do. Claims go on.
CREATE FUNCTION outbox._shut_out_old_library() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    definition text;
BEGIN
    -- Two changes of one function at once would fail.
    LOCK outbox._permission IN EXCLUSIVE MODE;
    FOR definition IN
        SELECT replace(pg_get_functiondef(oid), prosrc, prosrc || '_needs_you_to_reconnect')
        FROM pg_proc
        WHERE pronamespace = 'outbox'::regnamespace
          AND prosrc IN ('outbox_enqueue', 'outbox_enqueue_bytes')
    LOOP
        EXECUTE definition;
    END LOOP;
END $$;
