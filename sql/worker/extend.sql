CREATE FUNCTION outbox.extend(lease_id uuid, lease interval DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held outbox._lease := outbox._lock_lease(lease_id);
BEGIN
    PERFORM outbox._check_range('lease', lease, '1 microsecond', '1 hour');
    UPDATE outbox._lease l SET expires_at = outbox._from_now(coalesce(extend.lease, d.lease))
    FROM outbox._settings d WHERE l.lease_id = held.lease_id AND d.id = l.destination_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM outbox._wake(held.destination_id);  -- a sleeper may be counting on the old expiry
    RETURN true;
END $$;
COMMENT ON FUNCTION outbox.extend IS 'Renews a lease from now. False once it is settled or taken over.';
