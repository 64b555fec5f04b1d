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
