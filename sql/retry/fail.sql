CREATE FUNCTION outbox.fail(lease_id uuid, id bigint, reason text, delay interval DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._nack(lease_id, id, 'fail', reason, delay);
END $$;
COMMENT ON FUNCTION outbox.fail IS
    'Counts a failed attempt. Returns the new status, or NULL if the lease lacks the entry.';

CREATE FUNCTION outbox.postpone(lease_id uuid, id bigint, reason text, delay interval DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._nack(lease_id, id, 'postpone', reason, delay);
END $$;
COMMENT ON FUNCTION outbox.postpone IS
    'The destination said "not yet": costs no attempt, until wait_at_most has passed.';

CREATE FUNCTION outbox.block(lease_id uuid, id bigint, reason text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox._nack(lease_id, id, 'block', reason, NULL);
END $$;
COMMENT ON FUNCTION outbox.block IS 'Repeating cannot help: the entry waits for an operator.';
