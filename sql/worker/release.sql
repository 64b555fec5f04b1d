CREATE FUNCTION outbox.release(lease_id uuid, ids bigint[] DEFAULT NULL, reason text DEFAULT NULL)
RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox.defer(lease_id, '0', ids, reason);
END $$;
COMMENT ON FUNCTION outbox.release IS
    'Hands entries back at no cost, with the later ones of their keys. Returns how many left the '
    'lease.';
