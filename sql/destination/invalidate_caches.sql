-- The trigger that calls _invalidate_caches when a destination, permission or subscription changes.
CREATE FUNCTION outbox._invalidate_on_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._invalidate_caches();
    RETURN NULL;
END $$;
