-- A version 7 UUID: the time in milliseconds, the version digit, and then the part of a random UUID
-- that follows its version digit.
CREATE FUNCTION outbox._uuid_v7(moment timestamptz) RETURNS uuid LANGUAGE sql AS $$
SELECT (lpad(to_hex((date_part('epoch', moment) * 1000)::bigint), 12, '0')
        || '7' || right(gen_random_uuid()::text, 21))::uuid
$$;

-- Draws the id for a new entry.
CREATE FUNCTION outbox._draw_id() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    -- The transaction must get its xid before it draws the id. A cursor's fence relies on that
    -- order; see ../cursor/low_water.sql.
    own xid8 := pg_current_xact_id();
    high_water bigint := pg_sequence_last_value('outbox._high_water');
    id bigint := nextval('outbox._message_id_seq');
BEGIN
    IF id <= high_water THEN
        -- The sequence was set back, so this id may be below some cursor's low-water mark.
        PERFORM outbox._invalidate_caches(), outbox._require_sound(),
                setval('outbox._high_water', id - 1);
    END IF;
    RETURN id;
END $$;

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

-- Recognises plainly valid headers by their text: a small object of strings without escapes,
-- control characters or reserved names. _check_headers has the rules, and decides about all other
-- headers.
CREATE FUNCTION outbox._are_plain_headers(headers jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
SELECT CASE WHEN outbox._is_small(headers) THEN headers::text COLLATE "C" ~* (
    '^[{](?:(?!"(?:id|type|sequence_no|content-type)")'
    || E'"[^"\\\\\\u007f-\\u009f]+": "[^"\\\\\\u007f-\\u009f]*"(?:, )?)*[}]$') END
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
    destination_id int;
    max_payload_bytes int;
    is_sound boolean;
    is_allowed boolean;
    has_subscribers boolean;
    id bigint;
    moment timestamptz;
    original record;
BEGIN
    -- Take the writer's lock before reading the tables; _lock_for_writing says why.
    LOCK outbox._message, outbox._moved IN ROW EXCLUSIVE MODE;
    IF destination <> 'default' THEN
        PERFORM outbox._keep_destination(destination);
    END IF;
    -- PostgreSQL sets up every part of a plan for each call, even a part that it does not run. So
    -- this reads _destination and not the view _settings, and asks only the usual questions of the
    -- view _soundness. Either view would make the call a tenth slower.
    --
    -- The destination 'default' may have no row in _destination. It then starts with a size limit
    -- well below its real limit, which is looked up below only if the payload needs it.
    SELECT CASE destination WHEN 'default' THEN 0 ELSE d.id END,
           coalesce(d.max_payload_bytes, CASE destination WHEN 'default' THEN 65536 END),
           CASE WHEN current_setting('transaction_isolation') <> 'serializable' THEN
               current_setting('outbox.verified', true) = outbox._generation()
               AND EXISTS (TABLE outbox._hash) AND drawn IS NOT NULL
               AND NOT EXISTS (SELECT FROM outbox._message m WHERE m.id > drawn)
               AND NOT EXISTS (SELECT FROM outbox._moved WHERE position > drawn) END,
           has_function_privilege(caller, CASE WHEN content_type IS NULL
               THEN 'outbox.enqueue'::regproc ELSE 'outbox.enqueue_bytes' END, 'EXECUTE')
           AND has_function_privilege(caller, 'outbox._everywhere_writer'::regproc, 'EXECUTE'),
           EXISTS (SELECT FROM outbox._subscription WHERE source_id = coalesce(d.id, 0))
    INTO destination_id, max_payload_bytes, is_sound, is_allowed, has_subscribers
    FROM (SELECT pg_sequence_last_value('outbox._message_id_seq') AS drawn) sequence
    LEFT JOIN outbox._destination d ON d.name = destination AND NOT d.builtin AND NOT d.dropped;

    IF is_allowed IS NOT TRUE THEN
        PERFORM outbox._require_writer(
            caller, CASE WHEN content_type IS NULL THEN 'enqueue' ELSE 'enqueue_bytes' END,
            destination);
    END IF;
    IF is_sound IS NOT TRUE THEN
        PERFORM outbox._require_sound(), outbox._note_hash();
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
        END IF;
        PERFORM outbox._require_destination(destination, destination_id);
        body := outbox._checked_body(topic, payload, bytes, content_type, key, type, headers,
                                     idempotency_key, sequence_no, not_before, tombstone IS TRUE,
                                     max_payload_bytes);
        content_type := CASE WHEN body IS NOT NULL THEN content_type END;
    END IF;

    IF idempotency_key IS NULL OR is_twin THEN
        id := outbox._draw_id();
    ELSE
        id := outbox._hold_key(outbox._key_digest(destination_id, idempotency_key));
        IF id IS NULL THEN
            RETURN NULL;
        END IF;
    END IF;
    IF sequence_no IS NOT NULL THEN
        PERFORM outbox._hold_sequence_no(destination_id, topic, key, sequence_no, id);
        PERFORM outbox._note_adopted_row(key, sequence_no) WHERE pg_trigger_depth() > 0;
    END IF;

    moment := clock_timestamp();
    IF not_before > moment THEN
        PERFORM outbox._schedule(destination_id, id, not_before);
    ELSE
        INSERT INTO outbox._ready (id, lane, destination_id)
        VALUES (id, outbox._lane_of(id, key, not_before), destination_id);
    END IF;
    INSERT INTO outbox._message AS stored (
        id, created_at, not_before, sequence_no, destination_id, message_id, long_key, erased,
        topic, key, type, idempotency_key, content_type, headers, body)
    VALUES (
        id, moment, not_before, sequence_no, destination_id,
        coalesce(message_id, outbox._uuid_v7(moment)),
        -- long_key marks keys that may be too long to index: a b-tree entry is limited to about
        -- 2,700 bytes.
        greatest(octet_length(key), octet_length(idempotency_key), 0) > 2000, false,
        topic, key, type, idempotency_key, content_type, headers, body)
    RETURNING CASE WHEN has_subscribers THEN stored END AS stored INTO original;
    IF has_subscribers THEN
        PERFORM outbox._fan_out(original.stored, outbox._subscribers(destination_id, topic, type));
    END IF;
    RETURN id;
END $$;
