CREATE FUNCTION outbox.postpone(lease_id uuid, id bigint, reason text, delay interval DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._nack(lease_id, id, 'postpone', reason, delay);
END $$;
COMMENT ON FUNCTION outbox.postpone IS
    'The destination said "not yet": costs no attempt, until wait_at_most has passed.';
