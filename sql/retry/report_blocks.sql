CREATE FUNCTION outbox.report_blocks(
    destinations text[] DEFAULT '{default}', max_entries int DEFAULT 1000
) RETURNS TABLE (
    id bigint, destination text, topic text, key text, type text, blocked_cause text,
    last_failure text
)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._require_read_committed(),
            outbox._check_range('max_entries', max_entries, 1, 1000000);
    PERFORM outbox._require_reach('report_blocks', name)
    FROM unnest(coalesce(destinations, '{default}')) AS name;
    RETURN QUERY
    WITH reported AS (
        UPDATE outbox._state s SET unreported = false
        WHERE s.id = ANY (ARRAY(
            SELECT u.id FROM outbox._state u
            WHERE u.unreported AND u.destination_id = ANY (ARRAY(
                SELECT d.id FROM outbox._settings d
                WHERE d.name = ANY (coalesce(destinations, '{default}'))))
            LIMIT coalesce(max_entries, 1000) FOR UPDATE SKIP LOCKED))
        RETURNING s.*)
    SELECT r.id, d.name COLLATE "default", m.topic, m.key COLLATE "default", m.type,
           r.blocked_cause, outbox.status_line(r.last_failure)
    FROM reported r
    JOIN outbox._message m ON m.id = r.id JOIN outbox._settings d ON d.id = r.destination_id
    ORDER BY r.id;
END $$;
COMMENT ON FUNCTION outbox.report_blocks IS
    'Returns each block once, to one worker, whatever caused it, for the log.';
