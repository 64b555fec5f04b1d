-- Descriptions of the public functions that each engine supplies.
COMMENT ON FUNCTION outbox.enqueue IS
    'Adds an entry in the calling transaction. Returns its id, or NULL when it is dropped as a '
    'duplicate or because its endpoint was removed.';
COMMENT ON FUNCTION outbox.enqueue_bytes IS
    'Like enqueue, for a payload that is delivered byte for byte.';
COMMENT ON FUNCTION outbox.claim IS
    'Leases the oldest entries that may be sent now. Commit before sending them.';
COMMENT ON FUNCTION outbox.probe IS
    'Like claim, but for the keys that the newest untried entries head. For use in an outage.';
COMMENT ON FUNCTION outbox.exchange IS
    'For the relay: acknowledges whole leases and makes a packed claim. Its commit is not flushed.';
COMMENT ON FUNCTION outbox.wait IS
    'Sleeps until one of the destinations may have work, and returns those that may.';
COMMENT ON FUNCTION outbox.version IS 'The installed version, and its engine: native or sql.';

COMMENT ON TABLE outbox._replacement IS 'Private. Unused.';
COMMENT ON TABLE outbox._refusal IS 'Private. Unused.';
COMMENT ON TABLE outbox._withdrawal IS 'Private. Unused.';

-- Private functions are only labelled as such. Each is described above its definition.
DO $$
DECLARE
    private regprocedure;
BEGIN
    FOR private IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND proname ^@ '_'
    LOOP
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', private, 'Private.');
    END LOOP;
END $$;
