-- The destinations that have any row that could become work. It skips from one to the next.
CREATE FUNCTION outbox._occupied() RETURNS int[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE ready (id) AS (
            SELECT min(destination_id) FROM outbox._ready
            UNION ALL
            SELECT (SELECT min(destination_id) FROM outbox._ready WHERE destination_id > ready.id)
            FROM ready WHERE id IS NOT NULL
        ), parked (id) AS (
            SELECT min(destination_id) FROM outbox._lane
            UNION ALL
            SELECT (SELECT min(destination_id) FROM outbox._lane WHERE destination_id > parked.id)
            FROM parked WHERE id IS NOT NULL
        )
        SELECT id FROM (TABLE ready UNION TABLE parked
                        UNION SELECT destination_id FROM outbox._lease) occupied
        WHERE id IS NOT NULL);
END $$;
