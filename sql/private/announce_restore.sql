-- Makes writers and workers refuse to work until this transaction ends.
CREATE FUNCTION outbox._announce_restore() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOCK outbox._restore IN SHARE MODE;
    PERFORM outbox._invalidate_caches();
    RETURN NULL;
END $$;
