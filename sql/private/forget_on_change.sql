-- The trigger around _forget.
CREATE FUNCTION outbox._forget_on_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._forget();
    RETURN NULL;
END $$;
