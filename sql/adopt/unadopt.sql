CREATE FUNCTION outbox.unadopt(source regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    trigger_function regprocedure := (
        SELECT tgfoid FROM pg_trigger WHERE tgrelid = source AND tgname = 'outbox_enqueue');
BEGIN
    IF trigger_function IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('%s is not adopted', source);
    END IF;
    EXECUTE format('DROP TRIGGER outbox_enqueue ON %1$s;
                    DROP TRIGGER IF EXISTS outbox_mark_sent ON %1$s;
                    DROP TRIGGER IF EXISTS outbox_check_move ON %1$s;
                    DROP FUNCTION %2$s', source, trigger_function);
END $$;
COMMENT ON FUNCTION outbox.unadopt IS
    'Undoes adopt. The entries that were made so far are still delivered.';
