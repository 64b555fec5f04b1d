-- Whether the lease is on a destination that the session's role may not work for.
CREATE FUNCTION outbox._is_foreign_lease(wanted uuid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    hidden boolean[] := outbox._hidden_destinations(outbox._session_role(), '{claim}');
BEGIN
    IF hidden IS NULL THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM outbox._lease WHERE lease_id = wanted AND hidden[destination_id]);
END $$;
