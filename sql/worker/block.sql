CREATE FUNCTION outbox.block(lease_id uuid, id bigint, reason text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._nack(lease_id, id, 'block', reason, NULL);
END $$;
COMMENT ON FUNCTION outbox.block IS 'Repeating cannot help: the entry waits for an operator.';
