CREATE FUNCTION outbox.extend(lease_id uuid, lease interval DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    renewed_for int;
BEGIN
    PERFORM outbox._require_read_committed(), outbox._require('lease_id', lease_id);
    PERFORM outbox._check_interval('lease', lease, '1 microsecond', outbox._longest_lease());
    UPDATE outbox._lease l SET expires_at = outbox._from_now(coalesce(extend.lease, d.lease))
    FROM outbox._settings d
    WHERE l.lease_id = extend.lease_id AND d.id = l.destination_id
      AND l.expires_at > '-infinity'
      AND EXISTS (SELECT FROM outbox._leased e WHERE e.lease_id = extend.lease_id)
      AND NOT outbox._is_foreign_lease(extend.lease_id)
    RETURNING l.destination_id INTO renewed_for;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    -- A waiting worker may have timed its sleep by the old expiry.
    PERFORM outbox._wake(renewed_for);
    RETURN true;
END $$;
COMMENT ON FUNCTION outbox.extend IS
    'Renews a lease from now. False once it is settled or taken over.';
