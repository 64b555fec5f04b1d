CREATE FUNCTION outbox._endpoint_entries_as(caller outbox._caller, destination text, max_rows int)
RETURNS TABLE (
    id bigint, message_id uuid, topic text, key text, type text, status text, attempts int,
    created_at timestamptz, done_at timestamptz, last_failure text
)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    most int := coalesce(max_rows, 100);
    endpoint_id int;
    ids bigint[];
BEGIN
    PERFORM outbox._managed_destination(caller, 'endpoint_entries', _endpoint_entries_as.destination),
            outbox._check_range('max_rows', most, 1, 100000);
    endpoint_id := outbox._endpoint_id(_endpoint_entries_as.destination);
    ids := ARRAY(
        SELECT failing.id FROM unnest('{open, blocked}'::text[]) AS wanted, LATERAL (
            SELECT id FROM outbox._state
            WHERE status IN ('open', 'blocked') AND status = wanted AND destination_id = endpoint_id
              AND last_failure IS NOT NULL
            ORDER BY id DESC LIMIT most) failing
        UNION ALL
        (SELECT (bucket << 6) + place
         FROM (SELECT bucket, mask, settled_at FROM outbox._receipt
               WHERE destination_id = endpoint_id ORDER BY settled_at DESC LIMIT most) receipt,
              generate_series(0, 63) AS place
         WHERE (mask >> place) & 1 = 1 ORDER BY settled_at DESC, 1 DESC LIMIT most));
    RETURN QUERY
    SELECT id, message_id, topic, key COLLATE "default", type, status, attempts, created_at, done_at,
           outbox.status_line(last_failure)
    FROM outbox.entries WHERE id = ANY (ids) ORDER BY id DESC;
END $$;

CREATE FUNCTION outbox.endpoint_entries(destination text, max_rows int DEFAULT 100)
RETURNS TABLE (
    id bigint, message_id uuid, topic text, key text, type text, status text, attempts int,
    created_at timestamptz, done_at timestamptz, last_failure text
)
LANGUAGE sql AS $$
SELECT * FROM outbox._endpoint_entries_as(current_user, destination, max_rows)
$$;
COMMENT ON FUNCTION outbox.endpoint_entries IS
    'An endpoint''s latest retrying, blocked and settled entries, without payloads or answers.';
