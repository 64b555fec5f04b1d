-- Called by exchange for a lease that needs more than receipts. False if a key was busy.
CREATE FUNCTION outbox._finish_whole(wanted uuid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    held outbox._lease := outbox._lock_lease(wanted);
BEGIN
    IF held.ids <> '{}' THEN
        PERFORM outbox._finish(held, held.ids);
    END IF;
    RETURN NOT EXISTS (SELECT FROM outbox._lease WHERE lease_id = wanted);
END $$;
