-- Refuses a caller who may not use an application's function for the destination.
CREATE FUNCTION outbox._require_writer(caller name, used name, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_reach(used, destination, outbox._entitled(caller, used));
END $$;
