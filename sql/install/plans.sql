-- The queue's tables swing between empty and huge, so statistics mislead, and a plan is kept for
-- the life of a connection. Every statement of these functions has an index to use; make it do so.
DO $$
DECLARE
    definer regprocedure;
BEGIN
    FOR definer IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'outbox'::regnamespace AND prosecdef
          AND proname NOT IN ('wait', '_check_as', '_repair_as', 'allow', 'disallow', '_rehash')
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET enable_seqscan = off SET jit = off '
                       'SET plan_cache_mode = force_generic_plan', definer);
    END LOOP;
END $$;
