-- Leaves out the entries that the caller may not use this function on.
CREATE FUNCTION outbox._allowed_ids(caller name, used name, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    hidden boolean[] := outbox._hidden_destinations(outbox._entitled(caller, used), ARRAY[used]);
BEGIN
    IF hidden IS NULL THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(SELECT id FROM outbox._message
                 WHERE id = ANY (ids) AND NOT hidden[destination_id]);
END $$;
