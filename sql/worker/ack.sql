CREATE FUNCTION outbox.ack(lease_id uuid, ids bigint[]) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease outbox._lease := outbox._lock_lease(lease_id);
BEGIN
    PERFORM outbox._require('ids', ids);
    RETURN outbox._finish(lease, ids);
END $$;
COMMENT ON FUNCTION outbox.ack IS
    'Marks leased entries done and returns how many. Passes over one whose predecessor stays '
    'unsettled.';
