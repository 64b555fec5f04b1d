-- adopt runs with the caller's rights and not the outbox owner's, because it executes code that the
-- table's owner controls, such as casts and triggers.
CREATE FUNCTION outbox.adopt(
    source regclass,
    preset text DEFAULT NULL,
    topic_column text DEFAULT NULL,
    payload_column text DEFAULT NULL,
    key_column text DEFAULT NULL,
    type_column text DEFAULT NULL,
    message_id_column text DEFAULT NULL,
    sequence_no_column text DEFAULT NULL,
    headers_column text DEFAULT NULL,
    sent_column text DEFAULT NULL,
    order_column text DEFAULT NULL,
    topic_prefix text DEFAULT NULL,
    content_type text DEFAULT NULL,
    destination text DEFAULT 'default',
    take_all boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    presets CONSTANT jsonb := '{
        "debezium": {
            "topic": "aggregatetype", "payload": "payload", "key": "aggregateid", "type": "type",
            "message_id": "id"},
        "hand_written": {
            "topic": "aggregate_type", "payload": "payload", "key": "aggregate_id",
            "type": "event_type", "message_id": "id", "sequence_no": "sequence_no",
            "sent": "published_at", "order": "sequence_no"}}';
    named CONSTANT jsonb := jsonb_strip_nulls(jsonb_build_object(
        'topic', topic_column, 'payload', payload_column, 'key', key_column, 'type', type_column,
        'message_id', message_id_column, 'sequence_no', sequence_no_column,
        'headers', headers_column, 'sent', sent_column, 'order', order_column));
    -- Three maps with the same keys: the arguments of enqueue, plus "sent" and "order". "names"
    -- gives the column's name, "value" the expression NEW.column, and "kind" the column's type. An
    -- empty name cancels a preset's mapping.
    names CONSTANT jsonb := coalesce(presets->preset, '{}') || named;
    value jsonb := '{}';
    kind jsonb := '{}';
    mapped record;

    -- pg_partman moves rows by deleting them from one partition and inserting them into a new
    -- partition. Without a sent_column, the moved rows look like new rows and would be delivered
    -- again. This part of the trigger function refuses such a move. It runs for the trigger
    -- outbox_check_move, the only trigger that passes an argument.
    check_move CONSTANT text := $body$
        IF TG_OP = 'DELETE' THEN
            PERFORM set_config('outbox.deleted_from_' || TG_ARGV[0], 'on', true);
            RETURN NULL;
        ELSIF TG_NARGS = 1 THEN
            IF current_setting('outbox.deleted_from_' || TG_ARGV[0], true) = 'on'
               AND (SELECT age(xmin) <= 0 FROM pg_inherits WHERE inhrelid = TG_RELID) THEN
                RAISE object_not_in_prerequisite_state USING MESSAGE = format(
                    'rows that move into %s would be delivered again; run SET LOCAL '
                    'outbox.moving_rows = on first, or insert new rows in another transaction',
                    TG_RELID::regclass);
            END IF;
            RETURN NULL;
        END IF;$body$;
    -- A BEFORE trigger marks a row as sent, while the row can still be changed. Only the AFTER
    -- trigger enqueues the row, because ON CONFLICT may still drop it in between.
    mark_then_enqueue CONSTANT text := $body$
        IF TG_WHEN = 'BEFORE' THEN
            %1$s := coalesce(%1$s, now());
        ELSIF %1$s = now()::%2$s THEN
            PERFORM %3$s;
        END IF;$body$;
    create_trigger CONSTANT text := $sql$
        CREATE TRIGGER %s ON %s FOR EACH ROW
        WHEN (coalesce(lower(current_setting('outbox.moving_rows', true)), '')
              NOT IN ('on', 'true', 'yes', '1'))
        EXECUTE FUNCTION %s(%s)$sql$;

    relation pg_class := (SELECT c FROM pg_class c WHERE oid = source AND relkind IN ('r', 'p'));
    table_owner name := pg_get_userbyid(relation.relowner);
    payload_type regtype;
    payload text;
    call text;
    unsent text;
    taken bigint;
    trigger_function text;
    trigger_body text;
BEGIN
    IF table_owner IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'source must name a table';
    ELSIF table_owner <> current_user THEN
        -- The trigger function will run as the role that calls adopt. The table's owner can put
        -- code into the table's types, and so could run code as that role.
        RAISE insufficient_privilege USING MESSAGE = format(
            'only its owner can adopt %1$s; '
            'run SELECT outbox.allow(%2$L, ''writer'') and SET ROLE %2$I first',
            source, table_owner);
    ELSIF NOT presets ? preset THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('preset must be debezium or hand_written, not %L', left(preset, 80));
    ELSIF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE invalid_transaction_state USING MESSAGE =
            'adopt needs READ COMMITTED, to see every row';
    END IF;
    EXECUTE format('LOCK %s IN EXCLUSIVE MODE', source);
    IF EXISTS (SELECT FROM pg_trigger WHERE tgrelid = source AND tgname = 'outbox_enqueue') THEN
        RAISE duplicate_object USING MESSAGE = format('%s is adopted already', source);
    END IF;

    FOR mapped IN
        SELECT m.key AS part, m.value AS name, format_type(a.atttypid, a.atttypmod) AS type,
               outbox._base_type(a.atttypid) AS base_type
        FROM jsonb_each_text(names) m
        LEFT JOIN pg_attribute a ON a.attrelid = source AND a.attname = m.value
        WHERE m.value <> ''
    LOOP
        IF mapped.type IS NULL THEN
            RAISE undefined_column USING MESSAGE =
                format('%s has no column %I; set %s_column', source, left(mapped.name, 80),
                       mapped.part);
        END IF;
        value := value || jsonb_build_object(mapped.part, format('NEW.%I', mapped.name));
        kind := kind || jsonb_build_object(mapped.part, mapped.type);
        IF mapped.part = 'payload' THEN
            payload_type := mapped.base_type;
        END IF;
    END LOOP;
    topic_prefix := coalesce(
        topic_prefix, CASE preset WHEN 'debezium' THEN 'outbox.event.' ELSE '' END);
    IF NOT value ? 'payload' OR (NOT value ? 'topic' AND topic_prefix = '') THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'give a preset, or payload_column and either topic_column or topic_prefix';
    ELSIF kind->>'sent' NOT LIKE 'timestamp%' THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'sent_column must be a timestamp that is NULL until the row is sent';
    ELSIF value ? 'sent' AND NOT value ? 'order' THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'sent_column needs order_column, to take over the unsent rows in order';
    ELSIF EXISTS (SELECT FROM pg_partition_tree(source)
                  JOIN pg_partitioned_table ON partrelid = relid
                  JOIN pg_attribute ON attrelid = relid AND attnum = ANY (partattrs)
                  WHERE attname = names->>'sent') THEN
        RAISE feature_not_supported USING MESSAGE =
            'sent_column must not be a partition key: a trigger cannot move a row';
    ELSIF kind->>'message_id' IN ('bigint', 'integer') THEN
        value := value - 'message_id';  -- A serial is no UUID; each entry gets a new one.
    END IF;

    payload := value->>'payload';
    IF payload_type = 'oid'::regtype THEN
        -- The column stores only the oid of a large object, as with Hibernate's @Lob.
        payload := format('lo_get(%s)', payload);
    ELSIF outbox._is_text(payload_type) THEN
        payload := format('convert_to(%s::text, %L)', payload, 'UTF8');
        content_type := coalesce(content_type, CASE
            WHEN payload_type = 'xml'::regtype THEN 'application/xml' ELSE 'application/json' END);
    ELSIF payload_type NOT IN ('jsonb'::regtype, 'bytea'::regtype) THEN
        RAISE datatype_mismatch USING MESSAGE = format(
            'payload_column must be jsonb, json, text, xml, bytea or the oid of a large object, '
            'but %I is %s', names->>'payload', kind->>'payload');
    END IF;
    call := concat_ws(', ',
        format('%L || %s::text', topic_prefix, coalesce(value->>'topic', quote_literal(''))),
        payload,
        'key => ' || (value->>'key') || '::text',
        'type => ' || (value->>'type') || '::text',
        'headers => ' || (value->>'headers') || '::jsonb',
        'sequence_no => ' || (value->>'sequence_no') || '::bigint',
        'message_id => ' || (value->>'message_id') || '::uuid',
        format('destination => %L', destination),
        format('tombstone => %s IS NULL', value->>'payload'));
    call := CASE payload_type
        WHEN 'jsonb'::regtype THEN format('outbox.enqueue(%s)', call)
        ELSE format('outbox.enqueue_bytes(%s, content_type => %L)', call, content_type) END;
    -- Enqueue a trial entry and roll it back. A wrong destination or a missing right then fails
    -- here, and not later in the application.
    BEGIN
        PERFORM outbox.enqueue('trial', '0', destination => destination);
        RAISE no_data_found;
    EXCEPTION WHEN no_data_found THEN
        NULL;
    END;

    unsent := coalesce(value->>'sent' || ' IS NULL', (take_all IS TRUE)::text);
    EXECUTE format('SELECT count(%s) FROM (SELECT * FROM %s NEW WHERE %s ORDER BY %s OFFSET 0) NEW',
                   call, source, unsent, coalesce(value->>'order', 'ctid')) INTO taken;
    IF value ? 'sent' THEN
        EXECUTE format('UPDATE %s NEW SET %I = now() WHERE %s', source, names->>'sent', unsent);
    END IF;

    trigger_function := format('%s.%I', relation.relnamespace::regnamespace,
                               'outbox_adopted_' || source::oid);
    trigger_body := CASE
        WHEN value ? 'sent' THEN format(mark_then_enqueue, value->>'sent', kind->>'sent', call)
        WHEN relation.relkind = 'p' THEN format('%s PERFORM %s;', check_move, call)
        ELSE format('PERFORM %s;', call) END;
    EXECUTE format('CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql '
                   'SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L',
                   trigger_function, format('BEGIN %s RETURN NEW; END', trigger_body));
    EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', trigger_function);
    EXECUTE format(create_trigger, 'outbox_enqueue AFTER INSERT', source, trigger_function, '');
    IF value ? 'sent' THEN
        EXECUTE format(create_trigger, 'outbox_mark_sent BEFORE INSERT', source,
                       trigger_function, '');
    ELSIF relation.relkind = 'p' THEN
        EXECUTE format(create_trigger, 'outbox_check_move AFTER INSERT OR DELETE', source,
                       trigger_function, source::oid);
    END IF;
    RETURN taken;
END $$;
COMMENT ON FUNCTION outbox.adopt IS
    'Turns inserts into an existing outbox table into entries. Returns how many unsent rows it '
    'took over.';
