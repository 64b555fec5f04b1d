-- Whether a leased entry was replaced, and so is discarded when it comes back, and never blocked.
CREATE FUNCTION outbox._is_superseded(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM outbox._superseded WHERE id = entry_id);
END $$;
