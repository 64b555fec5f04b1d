-- The id of a destination that the session's role may use this function for.
CREATE FUNCTION outbox._managed_destination(used name, destination text) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require('destination', destination), outbox._require_reach(used, destination);
    RETURN outbox._destination_id(destination);
END $$;
