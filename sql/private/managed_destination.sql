-- The id of a destination that the caller may use this function for.
CREATE FUNCTION outbox._managed_destination(caller name, used name, destination text) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require('destination', destination),
            outbox._require_reach(used, destination, outbox._entitled(caller, used));
    RETURN outbox._destination_id(destination);
END $$;
