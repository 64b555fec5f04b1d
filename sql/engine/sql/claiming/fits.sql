-- Whether these ascending entries are all stored, and no larger together than max_bytes.
CREATE FUNCTION outbox._fits(ids bigint[], max_bytes int) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint := ids[1];
    last_id bigint := ids[cardinality(ids)];
BEGIN
    -- What holds for their whole range holds for them, and a step costs less than a descent.
    IF last_id - first_id < 2 * cardinality(ids) THEN
        PERFORM FROM outbox._message WHERE id BETWEEN first_id AND last_id
        HAVING count(*) > last_id - first_id AND sum(outbox._size_of(body, headers)) <= max_bytes;
        IF FOUND THEN
            RETURN true;
        END IF;
    END IF;
    PERFORM FROM outbox._message WHERE id = ANY (ids)
    HAVING count(*) = cardinality(ids) AND sum(outbox._size_of(body, headers)) <= max_bytes;
    RETURN FOUND;
END $$;
