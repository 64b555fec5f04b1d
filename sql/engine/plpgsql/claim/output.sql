-- Returns the entries of a batch, in its order.
CREATE FUNCTION outbox._rows_of(batch outbox._batch) RETURNS TABLE (
    id bigint, message_id uuid, topic text, key text, type text, sequence_no bigint, headers jsonb,
    payload bytea, content_type text, attempt int, created_at timestamptz, lane bigint,
    expires_at timestamptz, packed_headers text
) LANGUAGE sql STABLE AS $$
SELECT id, message_id, topic, key COLLATE "default", type, sequence_no, headers, body,
       coalesce(content_type, CASE WHEN body IS NOT NULL THEN 'application/json' END),
       coalesce(batch.attempts[place], 0) + 1, created_at, batch.lanes[place], expires_at,
       -- Only enqueue_bytes stores a content type. The space tells the relay so where that type is
       -- JSON's, in a way that a relay of 0.2.0 still reads as headers.
       CASE content_type WHEN 'application/json' THEN coalesce(headers, '{}')::text || ' '
                         ELSE headers::text END
FROM (
    -- Usually no entry was moved, and one index scan finds the ids in the right order.
    (SELECT *, width_bucket(id, batch.ids) AS place FROM outbox._message
     WHERE batch.is_by_id AND id = ANY (batch.ids) ORDER BY id)
    UNION ALL
    -- OFFSET 0 makes this a nested loop, which keeps the order of the array.
    SELECT m.*, place::int FROM unnest(batch.ids) WITH ORDINALITY AS entry (id, place),
    LATERAL (SELECT * FROM outbox._message WHERE id = entry.id OFFSET 0) m
    WHERE NOT batch.is_by_id) entry
$$;

-- Turns a batch into the single value that exchange returns. docs/internals/design.md gives the format, in
-- which a "part" is a 4-byte length (-1 for NULL) followed by that many bytes.
--
-- After its 20-byte header, the output of array_send is just the array's elements as such parts.
-- array_send converts text to the client's encoding, which is why that is set to UTF8 here.
CREATE FUNCTION outbox._packed(all_finished boolean, batch outbox._batch) RETURNS bytea
LANGUAGE plpgsql SET client_encoding = 'UTF8' AS $$
DECLARE
    no_part CONSTANT bytea := int4send(-1);
    entries bytea;
BEGIN
    IF batch.ids IS NOT NULL THEN
        SELECT string_agg(
            int8send(id) || int8send(lane)
            || CASE WHEN expires_at IS NULL THEN int4send(attempt)
                    ELSE int4send(-attempt) || timestamptz_send(expires_at) END
            || timestamptz_send(created_at) || uuid_send(message_id)
            || coalesce(int4send(8) || int8send(sequence_no), no_part)
            || substr(array_send(ARRAY[topic, key, type, content_type, packed_headers]), 21)
            || coalesce(int4send(length(payload)), no_part) || coalesce(payload, ''), NULL)
        INTO entries FROM outbox._rows_of(batch);
    END IF;
    RETURN boolsend(all_finished)
        || uuid_send(coalesce(batch.lease_id, '00000000-0000-0000-0000-000000000000'))
        || int8send(coalesce(extract(epoch FROM batch.length) * 1000000, 0)::bigint)
        || timestamptz_send(clock_timestamp())
        || coalesce(entries, '');
END $$;
