-- Parks a new entry whose not_before is in the future, in a lane of its own that is due then.
CREATE FUNCTION outbox._schedule(for_destination int, entry_id bigint, due timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own_lane bigint := outbox._lane_of(entry_id, NULL, due);
BEGIN
    INSERT INTO outbox._lane (lane, first_id, due_at, destination_id, untried)
    VALUES (own_lane, entry_id, due, for_destination, true);
    INSERT INTO outbox._parked (lane, first_id, destination_id, ids)
    VALUES (own_lane, entry_id, for_destination, ARRAY[entry_id]);
END $$;

-- Recognises plainly valid headers by their text. _check_headers has the rules, and decides about
-- all other headers. The pattern looks for anything but an object, for an escape or a control
-- character, for an empty or reserved name, and for a value that is not a string.
CREATE FUNCTION outbox._are_plain_headers(headers jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
SELECT outbox._is_small(headers) AND headers::text COLLATE "C" !~* (
    '^[^{]'
    || E'|[\\\\\\u007f-\\u009f]'
    || '|"(?:|id|type|sequence_no|content-type)": '
    || '|": [^"]')
$$;

-- The common body of enqueue, enqueue_bytes and _enqueue_twin. With a content_type the payload is
-- "bytes", and without one it is "payload". Returns the entry's id, or NULL for a duplicate.
--
-- PL/pgSQL prepares each expression that it evaluates anew in every transaction. So the function is
-- arranged to evaluate few expressions for the usual entry: one condition recognises a plainly
-- valid entry, and only other entries go through the full checks.
CREATE FUNCTION outbox._enqueue(
    caller outbox._caller, topic text, payload jsonb, bytes bytea, content_type text, key text,
    type text, headers jsonb, idempotency_key text, sequence_no bigint, destination text,
    not_before timestamptz, message_id uuid, tombstone boolean, is_twin boolean
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    -- A large jsonb could print as a huge text. It is left to _checked_body, which first makes sure
    -- that the value is not far over the size limit.
    body bytea := CASE WHEN content_type IS NOT NULL THEN bytes
                       WHEN outbox._is_small(payload) THEN convert_to(payload::text, 'UTF8')
                  END;
    -- These hold for the destination 'default' while it has no row in _destination. The size limit
    -- is well below the real one, which is looked up only if the payload needs it.
    destination_id int := 0;
    max_payload_bytes int := 65536;
    expires_at timestamptz;
    has_subscribers boolean;
    has_long_key boolean;
    id bigint;
    stored_at tid;
BEGIN
    -- Take the writer's lock before reading the tables; _lock_for_writing says why.
    -- ONLY saves looking for child tables.
    LOCK ONLY outbox._message, ONLY outbox._moved, ONLY outbox._destination, ONLY outbox._hash
    IN ROW EXCLUSIVE MODE;
    -- PostgreSQL sets up every part of a plan for each call, even a part that it does not run. So
    -- this query asks only the usual questions of the view _settings. It still costs a tenth of the
    -- call, and is not needed while nothing was ever configured.
    IF destination <> 'default' OR pg_relation_size('outbox._destination', 'main') > 0 THEN
        IF destination <> 'default' THEN
            PERFORM outbox._keep_destination(destination);
        END IF;
        SELECT CASE destination WHEN 'default' THEN 0 ELSE d.id END,
               coalesce(d.max_payload_bytes, CASE destination WHEN 'default' THEN 65536 END),
               outbox._expiry(d.ttl, not_before, tombstone),
               EXISTS (SELECT FROM outbox._subscription WHERE source_id = coalesce(d.id, 0))
        INTO destination_id, max_payload_bytes, expires_at, has_subscribers
        FROM (SELECT) one_row
        LEFT JOIN outbox._destination d ON d.name = destination AND NOT d.builtin AND NOT d.dropped;
    END IF;
    IF (current_setting('outbox.checked_for_writing', true) = outbox._generation()
        AND has_function_privilege(caller, CASE WHEN content_type IS NULL
            THEN 'outbox.enqueue'::regproc ELSE 'outbox.enqueue_bytes' END, 'EXECUTE')
        AND has_function_privilege(caller, 'outbox._everywhere_writer'::regproc, 'EXECUTE')
       ) IS NOT TRUE
    THEN
        PERFORM outbox._require_writer(
                    caller, CASE WHEN content_type IS NULL THEN 'enqueue' ELSE 'enqueue_bytes' END,
                    destination),
                outbox._check_for_writing();
    END IF;
    IF (octet_length(body) <= max_payload_bytes AND NOT tombstone AND topic <> ''
        AND octet_length(concat(topic, type, key, idempotency_key, content_type)) <= 255
        AND NOT outbox._has_control(concat(topic, type, content_type))
        AND idempotency_key IS DISTINCT FROM '' AND content_type IS DISTINCT FROM ''
        AND (headers IS NULL OR outbox._are_plain_headers(headers))
        AND sequence_no IS NULL AND not_before IS NULL) IS NOT TRUE
    THEN
        IF destination_id = 0 AND (octet_length(body) <= max_payload_bytes) IS NOT TRUE THEN
            max_payload_bytes := (SELECT d.max_payload_bytes FROM outbox._settings d
                                  WHERE d.id = 0);
        ELSIF destination_id IS NULL AND outbox._is_removed(destination) THEN
            RETURN NULL;
        END IF;
        PERFORM outbox._require_destination(destination, destination_id);
        -- Drivers bind their language's "nothing" to a jsonb argument as the JSON null.
        headers := nullif(headers, 'null');
        payload := CASE WHEN NOT (tombstone AND payload = 'null') THEN payload END;
        body := outbox._checked_body(topic, payload, bytes, content_type, key, type, headers,
                                     idempotency_key, sequence_no, not_before, tombstone IS TRUE,
                                     max_payload_bytes);
        content_type := CASE WHEN body IS NOT NULL THEN content_type END;
        -- Such a key may be too long to index: a b-tree entry is limited to about 2,700 bytes.
        has_long_key := greatest(octet_length(key), octet_length(idempotency_key)) > 2000;
    END IF;

    id := outbox._draw_id();
    IF idempotency_key IS NOT NULL AND NOT is_twin THEN
        INSERT INTO outbox._held_key (digest, entry_id)
        VALUES (outbox._key_digest(destination_id, idempotency_key), id) ON CONFLICT DO NOTHING;
        -- A new key is the usual case. _hold_key decides about one that is reserved.
        IF NOT FOUND THEN
            id := outbox._hold_key(outbox._key_digest(destination_id, idempotency_key));
            IF id IS NULL THEN
                RETURN NULL;
            END IF;
        END IF;
    END IF;
    IF sequence_no IS NOT NULL THEN
        PERFORM outbox._hold_sequence_no(destination_id, topic, key, sequence_no, id);
        PERFORM outbox._note_adopted_row(key, sequence_no) WHERE pg_trigger_depth() > 0;
    END IF;

    IF not_before > clock_timestamp() THEN
        PERFORM outbox._schedule(destination_id, id, not_before);
    ELSE
        INSERT INTO outbox._ready (id, lane, destination_id, expires_at)
        VALUES (id, outbox._lane_of(id, key, not_before), destination_id, expires_at);
    END IF;
    INSERT INTO outbox._message (
        id, created_at, not_before, sequence_no, destination_id, message_id, long_key, erased,
        topic, key, type, idempotency_key, content_type, headers, body, expires_at)
    VALUES (
        id, clock_timestamp(), not_before, sequence_no, destination_id,
        coalesce(message_id, outbox._new_message_id(id)), has_long_key IS TRUE, false,
        topic, key, type, idempotency_key, content_type, headers, body, expires_at)
    RETURNING ctid INTO stored_at;
    IF has_subscribers OR expires_at IS NOT NULL THEN
        INSERT INTO outbox._expiring
        SELECT expires_at, id, destination_id WHERE expires_at IS NOT NULL;
        PERFORM outbox._fan_out(stored, outbox._subscribers(destination_id, topic, type))
        FROM outbox._message stored WHERE ctid = stored_at AND has_subscribers;
    END IF;
    RETURN id;
END $$;
