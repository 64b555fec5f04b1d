-- Keeps a destination from being dropped until this transaction ends, and returns its
-- max_payload_bytes. NULL if it is gone.
CREATE FUNCTION outbox._reserve_destination(destination text) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_sound(), outbox._keep_destination(destination);
    RETURN (SELECT max_payload_bytes FROM outbox._settings
            WHERE name = destination AND NOT dropped);
END $$;
