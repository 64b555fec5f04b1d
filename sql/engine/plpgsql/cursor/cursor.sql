-- Changes when rows are loaded, a table is emptied or a sequence is altered.
CREATE FUNCTION outbox._generation() RETURNS text LANGUAGE sql AS $$
SELECT concat_ws(' ', pg_sequence_last_value('outbox._epoch'),
                 pg_relation_filenode('outbox._ready'),
                 pg_relation_filenode('outbox._message_id_seq'))
$$;

-- A number above all earlier ones of the sequence, even if that was turned back, since it keeps
-- up with the clock's microseconds.
CREATE FUNCTION outbox._next_ascending(sequence regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint := nextval(sequence);
    micros bigint := date_part('epoch', clock_timestamp()) * 1e6;
BEGIN
    RETURN CASE WHEN micros > drawn THEN setval(sequence, micros) ELSE drawn END;
END $$;

-- This connection's bookmark for a destination, or an empty one.
--
-- It lives in a setting, so a rollback undoes it and it reaches no dump or standby.
CREATE FUNCTION outbox._load_cursor(for_destination int) RETURNS outbox._cursor
LANGUAGE plpgsql AS $$
DECLARE
    cursor outbox._cursor := json_populate_record(NULL::outbox._cursor, coalesce(
        nullif(current_setting('outbox.cursor_' || for_destination, true), ''), '{}')::json);
    own xid8 := pg_current_xact_id_if_assigned();
    generation text := outbox._generation();
    -- Unlike pg_sequence_last_value, this takes a lock that a sleeping wait can let go.
    drawn bigint := (SELECT last_value - (NOT is_called)::int FROM outbox._message_id_seq);
BEGIN
    -- PREPARE TRANSACTION keeps a setting, though the transaction may still be rolled back.
    IF cursor.generation IS DISTINCT FROM generation
       OR (cursor.author IS DISTINCT FROM own AND cursor.author IS NOT NULL
           AND pg_xact_status(cursor.author) IS DISTINCT FROM 'committed') THEN
        cursor := json_populate_record(NULL::outbox._cursor, json_build_object(
            'generation', generation, 'low_water', 0, 'fence', 0, 'lease_tail', -1));
    END IF;
    -- A fence must be read before this transaction gets its id.
    IF own IS NULL THEN
        cursor.fence := drawn;
    ELSIF cursor.fenced_in <> transaction_timestamp() THEN
        cursor.fence := cursor.next_fence;
    END IF;
    cursor.next_fence := drawn;
    cursor.fenced_in := transaction_timestamp();
    RETURN cursor;
END $$;

-- Keeps a bookmark for this connection's next call.
CREATE FUNCTION outbox._save_cursor(for_destination int, cursor outbox._cursor) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    cursor.author := pg_current_xact_id_if_assigned();
    PERFORM set_config('outbox.cursor_' || for_destination, to_json(cursor)::text, false);
END $$;
