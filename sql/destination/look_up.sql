-- Raises the error for a destination that does not exist.
CREATE FUNCTION outbox._unknown_destination(destination text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE undefined_object USING MESSAGE =
        format('destination "%s" does not exist; create it with outbox.create_destination',
               left(destination, 80));
END $$;

-- Returns a destination's id. Raises an error if the destination is unknown or dropped.
CREATE FUNCTION outbox._destination_id(destination text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_id int := (SELECT id FROM outbox._settings WHERE name = destination AND NOT dropped);
BEGIN
    PERFORM outbox._require('destination', destination);
    IF found_id IS NULL THEN
        PERFORM outbox._unknown_destination(destination);
    END IF;
    RETURN found_id;
END $$;

-- Returns a destination's id, after checking that the caller may use the function "used" for that
-- destination.
CREATE FUNCTION outbox._managed_destination(caller name, used name, destination text) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require('destination', destination),
            outbox._require_reach(used, destination, outbox._entitled(caller, used));
    RETURN outbox._destination_id(destination);
END $$;
