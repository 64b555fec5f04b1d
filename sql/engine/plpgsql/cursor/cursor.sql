-- A fingerprint of the tables' state. It changes when _invalidate_caches is called (as when rows
-- are restored), when _ready or _hash is truncated, and when the id sequence is altered. A cursor
-- or a verification is valid only in the generation in which it was made.
CREATE FUNCTION outbox._generation() RETURNS text LANGUAGE sql AS $$
SELECT concat_ws(' ', pg_sequence_last_value('outbox._epoch'),
                 pg_relation_filenode('outbox._ready'), pg_relation_filenode('outbox._hash'),
                 pg_relation_filenode('outbox._message_id_seq'))
$$;

-- Draws a number that is above all earlier numbers of the sequence, even if the sequence was set
-- back. To that end the sequence is kept up with the clock, in microseconds since 1970.
CREATE FUNCTION outbox._next_ascending(sequence regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint := nextval(sequence);
    micros bigint := date_part('epoch', clock_timestamp()) * 1e6;
BEGIN
    RETURN CASE WHEN micros > drawn THEN setval(sequence, micros) ELSE drawn END;
END $$;

-- The name of the session setting in which a connection remembers something about a destination.
-- A setting can never be removed, and each one slows its connection down a little. So destinations
-- share a limited number of names, and the value has to say which destination it is about.
CREATE FUNCTION outbox._setting_for(subject text, for_destination int) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
SELECT 'outbox.' || subject || '_' || (for_destination & 1023)::text
$$;

-- Returns this connection's cursor for a destination, with its fence brought up to date. Returns a
-- cursor that starts at zero if none was saved, or if the saved cursor is no longer valid.
--
-- The cursor is stored in a session setting. A rollback therefore restores the previous cursor, and
-- no dump or standby ever gets a copy.
CREATE FUNCTION outbox._load_cursor(for_destination int) RETURNS outbox._cursor
LANGUAGE plpgsql AS $$
DECLARE
    cursor outbox._cursor := json_populate_record(NULL::outbox._cursor, coalesce(nullif(
        current_setting(outbox._setting_for('cursor', for_destination), true), ''), '{}')::json);
    own xid8 := pg_current_xact_id_if_assigned();
    generation text := outbox._generation() || ' ' || for_destination;
    -- Read with SELECT, because the lock that pg_sequence_last_value takes lasts until the
    -- transaction ends. wait can release the lock of a SELECT before it sleeps.
    drawn bigint := (SELECT last_value - (NOT is_called)::int FROM outbox._message_id_seq);
BEGIN
    -- PREPARE TRANSACTION keeps a changed setting, though the transaction may still be rolled back.
    -- So a cursor that another transaction saved counts only if that transaction has committed.
    IF cursor.generation IS DISTINCT FROM generation
       OR (cursor.author IS DISTINCT FROM own AND cursor.author IS NOT NULL
           AND pg_xact_status(cursor.author) IS DISTINCT FROM 'committed') THEN
        cursor := json_populate_record(NULL::outbox._cursor, json_build_object(
            'generation', generation, 'low_water', 0, 'fence', 0, 'lease_low_water', -1));
    END IF;
    -- A fence is valid only if it was read before this transaction got its xid (see low_water.sql).
    -- If the transaction has an xid already, fall back on what an earlier transaction read.
    IF own IS NULL THEN
        cursor.fence := drawn;
    ELSIF cursor.fenced_in <> transaction_timestamp() THEN
        cursor.fence := cursor.next_fence;
    END IF;
    cursor.next_fence := drawn;
    cursor.fenced_in := transaction_timestamp();
    RETURN cursor;
END $$;

-- Stores a cursor for this connection's next _load_cursor.
CREATE FUNCTION outbox._save_cursor(for_destination int, cursor outbox._cursor) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    cursor.author := pg_current_xact_id_if_assigned();
    PERFORM set_config(outbox._setting_for('cursor', for_destination), to_json(cursor)::text,
                       false);
END $$;
