-- What the library offers to the functions written in SQL. See outbox_ext/src/api.rs.

CREATE FUNCTION outbox._admit(destination_id int, ordered_key text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_admit';
COMMENT ON FUNCTION outbox._admit IS 'Private. Draws an id and queues it; the caller stores the message.';

CREATE FUNCTION outbox._park(destination_id int, lanes bigint[], ids bigint[]) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_park';
COMMENT ON FUNCTION outbox._park IS 'Private. Puts entries into their lanes. Their _state must be written first.';

CREATE FUNCTION outbox._unpark(destination_id int, lanes bigint[], ids bigint[]) RETURNS bigint[]
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_unpark';
COMMENT ON FUNCTION outbox._unpark IS 'Private. Takes entries out of their lanes, and returns those that were there.';

CREATE FUNCTION outbox._try_lock_lanes(destination_id int, lanes bigint[]) RETURNS bigint[]
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_try_lock_lanes';
COMMENT ON FUNCTION outbox._try_lock_lanes IS 'Private. Locks lanes without waiting, and returns the busy ones.';

CREATE FUNCTION outbox._lane_of(id bigint, key text, not_before timestamptz) RETURNS bigint
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'outbox_lane';
COMMENT ON FUNCTION outbox._lane_of IS 'Private. The hash of the key, or -id for an entry outside the order.';

CREATE FUNCTION outbox._sequence_digest(destination_id int, topic text, key text, sequence_no bigint) RETURNS uuid
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'outbox_sequence_digest';
COMMENT ON FUNCTION outbox._sequence_digest IS 'Private. The key of _held_sequence.';

CREATE FUNCTION outbox._wake(destination_id int) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_wake';
COMMENT ON FUNCTION outbox._wake IS 'Private. Wakes the waiting workers when this transaction ends.';

-- Takes the library's shared memory now, so that a server with none to spare fails here and not in an enqueue.
SELECT outbox._wake(0);

CREATE FUNCTION outbox._forget() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_forget';
COMMENT ON FUNCTION outbox._forget IS 'Private. Makes every backend drop its cached settings and scan positions.';

CREATE FUNCTION outbox._seize(destination_id int) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_seize';
COMMENT ON FUNCTION outbox._seize IS 'Private. Locks out enqueue; false if an open transaction has enqueued.';

CREATE FUNCTION outbox._require_read_committed() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_require_worker';
COMMENT ON FUNCTION outbox._require_read_committed IS 'Private. Refuses a stricter or read-only transaction.';

CREATE FUNCTION outbox._forget_on_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._forget();
    RETURN NULL;
END $$;
COMMENT ON FUNCTION outbox._forget_on_change IS 'Private. The trigger around _forget.';

CREATE FUNCTION outbox._announce_restore() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOCK outbox._restore IN SHARE MODE;
    PERFORM outbox._forget();
    RETURN NULL;
END $$;
COMMENT ON FUNCTION outbox._announce_restore IS
    'Private. Makes writers and workers refuse to work until this transaction ends.';
