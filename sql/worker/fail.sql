CREATE FUNCTION outbox.fail(lease_id uuid, id bigint, reason text, delay interval DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._nack(lease_id, id, 'fail', reason, delay);
END $$;
COMMENT ON FUNCTION outbox.fail IS
    'Counts a failed attempt. Returns the new status, or NULL if the lease lacks the entry.';
