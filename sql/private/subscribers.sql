-- The destinations with a subscription that matches, ascending. A missing type counts as empty.
CREATE FUNCTION outbox._subscribers(source int, for_topic text, for_type text) RETURNS int[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE known (shape) AS (
            SELECT min(shape) FROM outbox._subscription WHERE source_id = source
            UNION ALL
            SELECT (SELECT min(s.shape) FROM outbox._subscription s
                    WHERE s.source_id = source AND s.shape > known.shape)
            FROM known WHERE shape IS NOT NULL)
        SELECT DISTINCT destination_id FROM known, LATERAL (
            SELECT * FROM outbox._subscription s
            WHERE s.source_id = source AND s.shape = known.shape
              AND s.ends = outbox._ends_of(for_topic, for_type, known.shape)
            OFFSET 0) near
        WHERE outbox._matches(for_topic, topic) AND outbox._matches(for_type, type)
        ORDER BY 1);
END $$;
