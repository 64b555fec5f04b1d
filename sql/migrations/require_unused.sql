-- Refuses to remove an outbox that is still needed. The caller has locked every table, so no entry
-- can come in between this check and the end. A printed script may meet any version of the outbox,
-- so this uses only what every version has.
DO $$
DECLARE
    undelivered text;
    our_functions text := (SELECT string_agg(proname, '|') FROM pg_proc
                           WHERE pronamespace = 'outbox'::regnamespace);
    callers text;
BEGIN
    -- An older snapshot would hide the entries that were committed while the locks were awaited.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE invalid_transaction_state USING MESSAGE = 'removing the outbox needs READ COMMITTED';
    END IF;

    -- The view stats is quick, so a database in use is locked only briefly. But it counts the
    -- queue, which can lack an entry after damage. So if it finds nothing, read every entry.
    SELECT string_agg(format('%s has %s open and %s blocked', destination, pending, blocked), '; '
                      ORDER BY destination)
    INTO undelivered FROM outbox.stats s
    WHERE pending + blocked > 0 OR to_jsonb(s) ->> 'state' = 'history';
    IF undelivered IS NULL THEN
        SELECT format('entry %s is %s, but in no queue; run outbox.repair()', id, status)
        INTO undelivered FROM outbox.entries WHERE status IN ('open', 'blocked') LIMIT 1;
    END IF;
    IF undelivered IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = format(
            'entries are undelivered: %s. Let a relay deliver them, or discard them',
            left(undelivered, 1000));
    END IF;

    -- PostgreSQL does not know what the body of a function calls, and would let these break.
    SELECT string_agg(coalesce('the adopted table ' || tgrelid::regclass,
                               'the function ' || p.oid::regprocedure), ', ')
    INTO callers
    FROM pg_proc p
    LEFT JOIN pg_trigger ON tgfoid = p.oid AND tgname = 'outbox_enqueue' AND tgparentid = 0
    WHERE pronamespace <> 'outbox'::regnamespace
      AND prosrc ~* format($re$\moutbox"?[.]"?(%s)"?\s*[(]$re$, our_functions);
    IF callers IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = format(
            'the outbox is called by %s; first unadopt each table, and change or drop each function',
            callers);
    END IF;
END $$;
