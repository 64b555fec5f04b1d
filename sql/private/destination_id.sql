-- Refuses an unknown destination.
CREATE FUNCTION outbox._destination_id(destination text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_id int := (SELECT id FROM outbox._settings WHERE name = destination AND NOT dropped);
BEGIN
    PERFORM outbox._require('destination', destination);
    IF found_id IS NULL THEN
        RAISE undefined_object USING MESSAGE =
            format('destination "%s" does not exist; create it with outbox.create_destination',
                   left(destination, 80));
    END IF;
    RETURN found_id;
END $$;
