-- Raises an error, which names the entry, unless the entry can take this payload. Exactly one of
-- "payload" and "bytes" is meant to be given. Returns the bytes to deliver.
CREATE FUNCTION outbox._amended_body(entry outbox._message, payload jsonb, bytes bytea)
RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    most_bytes int := (SELECT max_payload_bytes FROM outbox._settings
                       WHERE id = entry.destination_id);
    argument text := format('entry %s: the payload (see max_payload_bytes)', entry.id);
    mismatch text := CASE
        WHEN entry.body IS NULL THEN 'is a tombstone, which has no payload'
        WHEN payload IS NULL AND bytes IS NULL THEN 'needs a payload that is not NULL'
        WHEN bytes IS NULL AND entry.content_type IS NOT NULL THEN 'has bytes; use amend_bytes'
        WHEN payload IS NULL AND entry.content_type IS NULL THEN 'has JSON; use amend' END;
BEGIN
    IF mismatch IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('entry %s %s', entry.id, mismatch);
    END IF;
    PERFORM outbox._check_far_over(argument, payload, most_bytes);
    bytes := coalesce(bytes, convert_to(payload::text, 'UTF8'));
    IF octet_length(bytes) > most_bytes THEN
        RAISE program_limit_exceeded USING MESSAGE = format(
            '%s is %s bytes; the limit is %s bytes', argument, octet_length(bytes), most_bytes);
    END IF;
    RETURN bytes;
END $$;

-- Locks those of the entries that are blocked or wait in the queue, so that no claim can take them,
-- and returns their ids.
CREATE FUNCTION outbox._lock_waiting(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    -- No claim takes over an expired lease while its destination is paused.
    PERFORM outbox._expire(lease_id) FROM outbox._lease
    WHERE expires_at <= clock_timestamp()
      AND EXISTS (SELECT unnest(ids) INTERSECT SELECT unnest(entry_ids));
    PERFORM outbox._lock_blocked(entry_ids);
    PERFORM outbox._lock_for_withdrawal(entry_ids);
    -- A claim may have read a ready entry's payload before our commit. Replacing the row makes that
    -- claim miss the entry, as it would if the row were still locked.
    UPDATE outbox._ready SET lane = lane WHERE ctid = ANY (ARRAY(
        SELECT ready.tid
        FROM (SELECT destination_id, array_agg(id) AS ids FROM outbox._message
              WHERE id = ANY (entry_ids) GROUP BY 1) part,
             outbox._ready_rows(part.destination_id, part.ids) ready));
    RETURN ARRAY(SELECT id FROM outbox.entries
                 WHERE id = ANY (entry_ids) AND status IN ('open', 'blocked')
                   AND leased_until IS NULL);
END $$;

-- The part of amend and amend_bytes that runs as the owner. One of the two arrays is NULL.
--
-- The header outbox-amendment counts an entry's amendments. A receiver that has stored its refusal
-- of the old payload needs that number to tell the new one from a repeat.
CREATE FUNCTION outbox._amend_as(
    caller outbox._caller, ids bigint[], payloads jsonb[], bodies bytea[], reason text, actor text
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    amended bigint[];
    given record;
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._allowed_ids(
        caller, CASE WHEN bodies IS NULL THEN 'amend' ELSE 'amend_bytes' END::name, ids);
    IF coalesce(cardinality(payloads), cardinality(bodies)) IS DISTINCT FROM cardinality(ids)
       OR (SELECT count(*) FROM outbox._each(ids)) <> cardinality(ids) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'ids must name each entry once, and be as long as payloads';
    END IF;
    amended := outbox._lock_waiting(own);
    PERFORM outbox._note_others_entries(amended);
    FOR given IN
        SELECT * FROM unnest(ids, payloads, bodies) AS given (id, payload, bytes)
        WHERE id IN (SELECT unnest(amended)) ORDER BY id
    LOOP
        UPDATE outbox._message m
        SET body = outbox._amended_body(m, given.payload, given.bytes),
            headers = coalesce(headers, '{}') || jsonb_build_object('outbox-amendment', (coalesce(
                substring(headers ->> 'outbox-amendment' FROM '^[0-9]{1,9}$')::int, 0) + 1)::text)
        WHERE m.id = given.id;
    END LOOP;
    PERFORM outbox._write_audit('amend', reason, actor, amended);
    PERFORM outbox._wake(destination_id)
    FROM (SELECT DISTINCT destination_id FROM outbox._message WHERE id = ANY (amended)) named;
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(amended)) THEN 'amended'
                    WHEN status IS NULL THEN 'not_found'
                    WHEN status = 'open' THEN 'leased' ELSE 'not_open' END
    FROM outbox._each(ids)
    LEFT JOIN (SELECT id, status FROM outbox.entries WHERE id = ANY (own)) e USING (id)
    ORDER BY place;
END $$;

CREATE FUNCTION outbox.amend(ids bigint[], payloads jsonb[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._amend_as(current_user, ids, payloads, NULL, reason, actor)
$$;
COMMENT ON FUNCTION outbox.amend IS
    'Gives blocked or waiting entries new payloads. Each keeps its ids, its place and its status.';

CREATE FUNCTION outbox.amend_bytes(
    ids bigint[], payloads bytea[], reason text, actor text DEFAULT NULL
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._amend_as(current_user, ids, NULL, payloads, reason, actor)
$$;
COMMENT ON FUNCTION outbox.amend_bytes IS 'Like amend, for entries that enqueue_bytes has made.';
