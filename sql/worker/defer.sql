CREATE FUNCTION outbox.defer(
    lease_id uuid, delay interval, ids bigint[] DEFAULT NULL, reason text DEFAULT NULL
) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease outbox._lease := outbox._lock_keys_and_lease(lease_id, ids, may_block => false);
    named bigint[] := coalesce(ids, lease.ids);
BEGIN
    PERFORM outbox._require('delay', delay),
            outbox._check_interval('delay', delay, '0', '100 years');
    PERFORM outbox._record_deferral(lease, named, reason, delay);
    RETURN outbox._hand_back(lease, named);
END $$;
COMMENT ON FUNCTION outbox.defer IS
    'Like release, but the entries are not offered again until the delay has passed.';
