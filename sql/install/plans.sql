-- The queue's tables swing between empty and huge, so their statistics mislead the planner, and a
-- connection keeps a plan for as long as it lives. A sequential scan chosen for an empty table
-- would still be used when the table is huge. Every statement of these SECURITY DEFINER functions
-- has an index to use, so these settings make the planner use it.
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
