CREATE FUNCTION outbox.claim(
    destination text DEFAULT 'default',
    max_entries int DEFAULT 100,
    lease interval DEFAULT NULL,
    worker text DEFAULT NULL,
    max_bytes int DEFAULT 16777216
) RETURNS TABLE (
    lease_id uuid, id bigint, message_id uuid, topic text, key text, type text, sequence_no bigint,
    headers jsonb, payload bytea, content_type text, attempt int, created_at timestamptz
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_bitmapscan = off AS $$
DECLARE
    batch outbox._batch;
BEGIN
    PERFORM outbox._check_claim(max_entries, lease, worker, max_bytes, NULL, NULL, NULL);
    batch := outbox._claim(destination, max_entries, lease, worker, max_bytes,
                           max_keys => NULL, one_each => false);
    RETURN QUERY
    SELECT batch.lease_id, r.id, r.message_id, r.topic, r.key, r.type, r.sequence_no, r.headers,
           r.payload, r.content_type, r.attempt, r.created_at
    FROM outbox._rows_of(batch) r;
END $$;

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
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_bitmapscan = off AS $$
DECLARE
    batch outbox._batch;
BEGIN
    PERFORM outbox._check_claim(max_entries, lease, worker, max_bytes, max_keys, NULL, NULL);
    batch := outbox._claim(destination, max_entries, lease, worker, max_bytes,
                           coalesce(max_keys, 8), one_each => false);
    RETURN QUERY
    SELECT batch.lease_id, r.id, r.message_id, r.topic, r.key, r.type, r.sequence_no, r.headers,
           r.payload, r.content_type, r.attempt, r.created_at
    FROM outbox._rows_of(batch) r;
END $$;
