-- A private function's contract stands above it in its file.
DO $$
DECLARE
    private regprocedure;
BEGIN
    FOR private IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND proname ^@ '_'
    LOOP
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', private, 'Private.');
    END LOOP;
END $$;
