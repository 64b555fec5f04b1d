-- It runs with the caller's rights, since it runs the table's own code.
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
    -- From each argument of enqueue, and "sent" and "order", to a column. An empty name unmaps a preset's column.
    names jsonb := CASE preset
        WHEN 'debezium' THEN '{"topic": "aggregatetype", "payload": "payload", "key": "aggregateid", "type": "type", "message_id": "id"}'
        WHEN 'hand_written' THEN '{"topic": "aggregate_type", "payload": "payload", "key": "aggregate_id", "type": "event_type",
                                   "message_id": "id", "sequence_no": "sequence_no", "sent": "published_at", "order": "sequence_no"}'
        ELSE '{}' END::jsonb || jsonb_strip_nulls(jsonb_build_object(
            'topic', topic_column, 'payload', payload_column, 'key', key_column, 'type', type_column,
            'message_id', message_id_column, 'sequence_no', sequence_no_column, 'headers', headers_column,
            'sent', sent_column, 'order', order_column));
    mapped record;
    value jsonb := '{}';  -- "NEW.column" for each
    kind jsonb := '{}';
    call text;
    unsent text;
    trigger_function text;
    taken bigint;
    unless_moving text := 'WHEN (current_setting(''outbox.moving_rows'', true) IS NULL '
        'OR lower(current_setting(''outbox.moving_rows'', true)) NOT IN (''on'', ''true'', ''yes'', ''1''))';
    -- pg_partman moves rows by deleting them from one partition and inserting them into a new one.
    -- Without a sent_column, that looks like new rows. The trigger's one argument selects this part.
    check_move text := $body$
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
    guarded boolean;
    table_owner name := (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = source AND relkind IN ('r', 'p'));
BEGIN
    IF table_owner IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'source must name a table';
    ELSIF table_owner <> current_user THEN
        -- The trigger runs as the caller, and the owner can put code into the table's types.
        RAISE insufficient_privilege USING MESSAGE = format(
            'only its owner can adopt %1$s; run GRANT outbox_writer TO %2$I and SET ROLE %2$I first', source, table_owner);
    ELSIF preset NOT IN ('debezium', 'hand_written') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('preset must be debezium or hand_written, not %L', left(preset, 80));
    ELSIF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE invalid_transaction_state USING MESSAGE = 'adopt needs READ COMMITTED, to see every row';
    END IF;
    EXECUTE format('LOCK %s IN EXCLUSIVE MODE', source);
    IF EXISTS (SELECT FROM pg_trigger WHERE tgrelid = source AND tgname = 'outbox_enqueue') THEN
        RAISE duplicate_object USING MESSAGE = format('%s is adopted already', source);
    END IF;

    FOR mapped IN
        SELECT m.key AS part, m.value AS name, format_type(a.atttypid, a.atttypmod) AS type
        FROM jsonb_each_text(names) m LEFT JOIN pg_attribute a ON a.attrelid = source AND a.attname = m.value
        WHERE m.value <> ''
    LOOP
        IF mapped.type IS NULL THEN
            RAISE undefined_column USING MESSAGE = format('%s has no column %I; set %s_column', source, left(mapped.name, 80), mapped.part);
        END IF;
        value := value || jsonb_build_object(mapped.part, format('NEW.%I', mapped.name));
        kind := kind || jsonb_build_object(mapped.part, mapped.type);
    END LOOP;
    topic_prefix := coalesce(topic_prefix, CASE preset WHEN 'debezium' THEN 'outbox.event.' ELSE '' END);
    IF NOT value ? 'payload' OR (NOT value ? 'topic' AND topic_prefix = '') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'give a preset, or payload_column and either topic_column or topic_prefix';
    ELSIF kind->>'sent' NOT LIKE 'timestamp%' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sent_column must be a timestamp that is NULL until the row is sent';
    ELSIF value ? 'sent' AND NOT value ? 'order' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sent_column needs order_column, to take over the unsent rows in order';
    ELSIF EXISTS (SELECT FROM pg_partition_tree(source) JOIN pg_partitioned_table ON partrelid = relid
                  JOIN pg_attribute ON attrelid = relid AND attnum = ANY (partattrs) WHERE attname = names->>'sent') THEN
        RAISE feature_not_supported USING MESSAGE = 'sent_column must not be a partition key: a trigger cannot move a row';
    ELSIF kind->>'message_id' IN ('bigint', 'integer') THEN
        value := value - 'message_id';  -- A serial is no UUID; each entry gets a new one.
    END IF;

    call := format('outbox.%s(%L || %s::text, %s, key => %s::text, type => %s::text, headers => %s::jsonb, '
                   'sequence_no => %s::bigint, message_id => %s::uuid, destination => %L, tombstone => %s IS NULL%s)',
        CASE kind->>'payload' WHEN 'jsonb' THEN 'enqueue' ELSE 'enqueue_bytes' END,
        topic_prefix, coalesce(value->>'topic', ''''''),
        format(CASE WHEN kind->>'payload' IN ('jsonb', 'bytea') THEN '%s' ELSE 'convert_to(%s::text, ''UTF8'')' END, value->>'payload'),
        coalesce(value->>'key', 'NULL'), coalesce(value->>'type', 'NULL'), coalesce(value->>'headers', 'NULL'),
        coalesce(value->>'sequence_no', 'NULL'), coalesce(value->>'message_id', 'NULL'), destination, value->>'payload',
        CASE WHEN kind->>'payload' <> 'jsonb' THEN format(', content_type => %L',
            coalesce(content_type, CASE WHEN kind->>'payload' <> 'bytea' THEN 'application/json' END)) END);
    -- Tried once and undone, so that a wrong destination or a missing right shows now and not in the application.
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

    guarded := NOT value ? 'sent' AND (SELECT relkind = 'p' FROM pg_class WHERE oid = source);
    -- Rows are marked as sent before they are stored, and enqueued after: ON CONFLICT may still drop them.
    trigger_function := format('%s.%I', (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = source), 'outbox_adopted_' || source::oid);
    EXECUTE format('CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L',
        trigger_function,
        CASE WHEN value ? 'sent' THEN format(
            'BEGIN IF TG_WHEN = ''BEFORE'' THEN %1$s := coalesce(%1$s, now()); ELSIF %1$s = now()::%2$s THEN PERFORM %3$s; END IF; RETURN NEW; END',
            value->>'sent', kind->>'sent', call)
        ELSE format('BEGIN %s PERFORM %s; RETURN NEW; END', CASE WHEN guarded THEN check_move END, call) END);
    EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', trigger_function);
    EXECUTE format('CREATE TRIGGER outbox_enqueue AFTER INSERT ON %s FOR EACH ROW %s EXECUTE FUNCTION %s()',
                   source, unless_moving, trigger_function);
    IF value ? 'sent' THEN
        EXECUTE format('CREATE TRIGGER outbox_mark_sent BEFORE INSERT ON %s FOR EACH ROW %s EXECUTE FUNCTION %s()',
                       source, unless_moving, trigger_function);
    ELSIF guarded THEN
        EXECUTE format('CREATE TRIGGER outbox_check_move AFTER INSERT OR DELETE ON %s FOR EACH ROW %s '
                       'EXECUTE FUNCTION %s(%L)', source, unless_moving, trigger_function, source::oid);
    END IF;
    RETURN taken;
END $$;
COMMENT ON FUNCTION outbox.adopt IS
    'Turns inserts into an existing outbox table into entries. Returns how many unsent rows it took over.';
