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

-- Raises an error if the destination is a customer's endpoint.
CREATE FUNCTION outbox._refuse_endpoint(destination text, advice text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM outbox._destination WHERE name = destination AND is_endpoint) THEN
        RAISE wrong_object_type USING MESSAGE =
            format('destination "%s" is a customer''s endpoint; %s', destination, advice);
    END IF;
END $$;

-- Returns an endpoint's id. Raises an error if no endpoint has this name.
CREATE FUNCTION outbox._endpoint_id(destination text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_id int := (SELECT id FROM outbox._destination
                     WHERE name = destination AND is_endpoint AND NOT dropped);
BEGIN
    IF found_id IS NULL THEN
        RAISE undefined_object USING MESSAGE =
            format('no endpoint is named "%s"', left(destination, 80));
    END IF;
    RETURN found_id;
END $$;
