-- Copies a new entry once to each destination that has a matching subscription.
--
-- It is handed the row: under SERIALIZABLE, reading it would make any two writers conflict.
CREATE FUNCTION outbox._fan_out(original outbox._message) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    subscriber int;
BEGIN
    FOR subscriber IN
        WITH RECURSIVE known (shape) AS (
            SELECT min(shape) FROM outbox._subscription WHERE source_id = original.destination_id
            UNION ALL
            SELECT (SELECT min(s.shape) FROM outbox._subscription s
                    WHERE s.source_id = original.destination_id AND s.shape > known.shape)
            FROM known WHERE shape IS NOT NULL)
        SELECT DISTINCT destination_id FROM known, LATERAL (
            SELECT * FROM outbox._subscription s
            WHERE s.source_id = original.destination_id AND s.shape = known.shape
              AND s.ends = outbox._ends_of(original.topic, original.type, known.shape)
            OFFSET 0) near
        WHERE outbox._matches(original.topic, topic) AND outbox._matches(original.type, type)
        ORDER BY 1
    LOOP
        PERFORM outbox._copy_for_subscriber(original, subscriber, 'subscription');
    END LOOP;
END $$;
