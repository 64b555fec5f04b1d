-- Uses DELETE, because TRUNCATE is slow on small tables and is refused while a table has deferred
-- trigger events pending.
CREATE FUNCTION outbox.reset() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- In the order in which writers and workers begin to lock them.
    emptied CONSTANT text[] := '{_message, _lease, _ready, _lane, _parked, _state, _receipt,
        _held_key, _held_sequence, _copy, _keyed_copy, _superseded, _purging, _moved,
        _key_release, _intent, _expiring, _expired_count, _history,
        _inbox, _request}';
    name text;
BEGIN
    PERFORM outbox._require_read_committed();
    FOREACH name IN ARRAY emptied LOOP
        EXECUTE format('LOCK outbox.%1$I IN EXCLUSIVE MODE; DELETE FROM outbox.%1$I', name);
    END LOOP;
    PERFORM outbox._write_audit('reset', NULL, NULL, ARRAY[NULL::bigint]);
END $$;
COMMENT ON FUNCTION outbox.reset IS
    'For tests: removes every entry, key, received message and request. Settings stay.';
