CREATE FUNCTION outbox.block(lease_id uuid, id bigint, reason text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held outbox._lease := outbox._lock_lease(lease_id);
    state outbox._state := outbox._setback(held, id, reason, counts => true);
BEGIN
    RETURN CASE WHEN state.id IS NOT NULL THEN outbox._give_up(held, id, 'permanent', reason) END;
END $$;
COMMENT ON FUNCTION outbox.block IS 'Repeating cannot help: the entry waits for an operator.';
