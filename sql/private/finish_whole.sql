-- Called by exchange for a lease that needs more than receipts. False if a key was busy.
CREATE FUNCTION outbox._finish_whole(wanted uuid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease := outbox._lock_lease(wanted);
BEGIN
    IF lease.ids <> '{}' THEN
        PERFORM outbox._finish(lease, lease.ids);
    END IF;
    RETURN NOT EXISTS (SELECT FROM outbox._lease WHERE lease_id = wanted);
END $$;
