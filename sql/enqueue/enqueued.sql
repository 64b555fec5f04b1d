-- A writer may not read the views, which show every other writer's payloads too. For its tests, it
-- may read what its own transaction has enqueued.
CREATE FUNCTION outbox._enqueued_as(caller outbox._caller)
RETURNS TABLE (
    id bigint, message_id uuid, destination text, topic text, key text, type text, headers jsonb,
    payload jsonb, payload_bytes bytea, idempotency_key text, sequence_no bigint,
    not_before timestamptz
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    allowed text[] :=
        outbox._allowed_destinations(outbox._entitled(caller, 'enqueued'), '{enqueued}');
BEGIN
    -- A transaction that has no id has written nothing.
    IF pg_current_xact_id_if_assigned() IS NULL THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT e.id, e.message_id, e.destination, e.topic, e.key, e.type, e.headers, e.payload,
           e.payload_bytes, e.idempotency_key, e.sequence_no, e.not_before
    FROM outbox.pending e
    WHERE (allowed IS NULL OR e.destination = ANY (allowed))
      AND e.copy_of IS NULL
      -- The time comes first, because _is_own_entry can judge only a recent entry.
      AND CASE WHEN e.created_at >= transaction_timestamp() THEN (
              SELECT outbox._is_own_entry(m.id, m.xmin) FROM outbox._message m WHERE m.id = e.id)
          END
    ORDER BY e.id;
END $$;

CREATE FUNCTION outbox.enqueued()
RETURNS TABLE (
    id bigint, message_id uuid, destination text, topic text, key text, type text, headers jsonb,
    payload jsonb, payload_bytes bytea, idempotency_key text, sequence_no bigint,
    not_before timestamptz
) LANGUAGE sql AS $$
SELECT * FROM outbox._enqueued_as(current_user)
$$;
COMMENT ON FUNCTION outbox.enqueued IS
    'For tests: the open entries that the calling transaction has enqueued, without their copies.';
