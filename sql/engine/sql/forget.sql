-- Makes every connection drop its bookmarks, and verify the tables again.
CREATE FUNCTION outbox._invalidate_caches() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._next_ascending('outbox._epoch');
END $$;
