-- Refuses to remove an outbox that still has work. The caller has locked every table, so no entry
-- can come in between this check and the end.
DO $$
DECLARE
    undelivered text;
    adopted text := (SELECT string_agg(tgrelid::regclass::text, ', ') FROM pg_trigger
                     WHERE tgname = 'outbox_enqueue' AND tgparentid = 0);
BEGIN
    IF (SELECT version FROM outbox.version()) <> '@VERSION@' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'this removes outbox @VERSION@, but the database has %s; run "outbox-relay install" '
            'first', (SELECT version FROM outbox.version()));
    END IF;
    -- An older snapshot would hide the entries that were committed while the locks were awaited.
    PERFORM outbox._require_read_committed();
    SELECT string_agg(format('%s has %s open and %s blocked', destination, pending, blocked), '; '
                      ORDER BY destination)
    INTO undelivered FROM outbox.stats WHERE pending + blocked > 0 OR state = 'history';
    IF undelivered IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = format(
            'entries are undelivered: %s. Let a relay deliver them, or discard them',
            left(undelivered, 1000));
    -- PostgreSQL does not know that these tables' triggers call the outbox.
    ELSIF adopted IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = format(
            'every insert into %s would fail; run outbox.unadopt on each first', adopted);
    END IF;
END $$;
