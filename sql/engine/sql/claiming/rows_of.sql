-- A batch as claim and probe return it.
CREATE FUNCTION outbox._rows_of(lease uuid, ids bigint[], attempts int[]) RETURNS TABLE (
    lease_id uuid, id bigint, message_id uuid, topic text, key text, type text, sequence_no bigint,
    headers jsonb, payload bytea, content_type text, attempt int, created_at timestamptz
) LANGUAGE sql STABLE AS $$
SELECT lease, id, message_id, topic, key COLLATE "default", type, sequence_no, headers, body,
       coalesce(content_type, CASE WHEN body IS NOT NULL THEN 'application/json' END),
       CASE WHEN attempts IS NULL THEN 1 ELSE attempts[width_bucket(id, ids)] + 1 END, created_at
FROM outbox._message WHERE id = ANY (ids) ORDER BY id
$$;
