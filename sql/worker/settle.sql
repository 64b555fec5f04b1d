-- Reports any outcomes of a lease in one call, which waits for no operator. An entry whose key is
-- busy stays in "remaining", to be reported again. With no outcomes it only looks.
CREATE FUNCTION outbox.settle(
    lease_id uuid,
    done bigint[] DEFAULT NULL,
    ids bigint[] DEFAULT NULL,
    outcomes text[] DEFAULT NULL,
    reasons text[] DEFAULT NULL,
    delays interval[] DEFAULT NULL,
    renew boolean DEFAULT false
) RETURNS TABLE (remaining bigint[], blocked int, paused boolean, expires_in interval)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    served_id int;
BEGIN
    PERFORM outbox._require('lease_id', lease_id);
    IF done <> '{}' THEN
        PERFORM outbox._finish(outbox._lock_lease(lease_id), done);
    END IF;
    blocked := 0;
    IF ids <> '{}' THEN
        blocked := outbox._nack_each(outbox._lock_lease(lease_id), ids, outcomes, reasons,
                                         delays);
    END IF;
    IF renew THEN
        PERFORM outbox.extend(lease_id);
    END IF;
    SELECT l.ids, d.paused, greatest(l.expires_at, clock_timestamp()) - clock_timestamp(), d.id
    INTO remaining, paused, expires_in, served_id
    FROM outbox._lease l JOIN outbox._settings d ON d.id = l.destination_id
    WHERE l.lease_id = settle.lease_id AND NOT outbox._is_foreign_lease(settle.lease_id);
    -- A relay that is full claims nothing, and is still there.
    IF FOUND THEN
        PERFORM outbox._note_poll(served_id);
    END IF;
    remaining := coalesce(remaining, '{}');
    paused := paused IS TRUE;
    RETURN NEXT;
END $$;
COMMENT ON FUNCTION outbox.settle IS
    'Settles any entries of a lease. Returns what is left of it, and whether to stop sending.';
