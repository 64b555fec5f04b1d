CREATE FUNCTION outbox.probe(
    destination text DEFAULT 'default',
    max_entries int DEFAULT 100,
    lease interval DEFAULT NULL,
    worker text DEFAULT NULL,
    max_bytes int DEFAULT 16777216,
    max_keys int DEFAULT 8
) RETURNS TABLE (
    lease_id uuid, id bigint, message_id uuid, topic text, key text, type text, sequence_no bigint,
    headers jsonb, payload bytea, content_type text, attempt int, created_at timestamptz
) LANGUAGE c SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS 'MODULE_PATHNAME', 'outbox_probe';
