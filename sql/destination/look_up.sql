-- Refuses a destination that was not found.
CREATE FUNCTION outbox._unknown_destination(destination text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE undefined_object USING MESSAGE =
        format('destination "%s" does not exist; create it with outbox.create_destination',
               left(destination, 80));
END $$;

-- Refuses an unknown destination.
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

-- The id of a destination that the caller may use this function for.
CREATE FUNCTION outbox._managed_destination(caller name, used name, destination text) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require('destination', destination),
            outbox._require_reach(used, destination, outbox._entitled(caller, used));
    RETURN outbox._destination_id(destination);
END $$;
