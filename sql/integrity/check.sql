-- Returns a row for each problem in the stored outbox. It reads the id of every entry, and locks no
-- rows.
CREATE FUNCTION outbox._problems() RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE sql STABLE AS $$
SELECT 'sequence behind', format('%s is at %s, but a row has %s', sequence, drawn, stored),
       'If a restore or a logical replica is still copying, wait for it. Then run outbox.repair().'
FROM outbox._sequences WHERE stored > drawn
UNION ALL
SELECT 'sequence out of order', 'outbox._message_id_seq must count upwards with CACHE 1',
       'Run outbox.repair().'
WHERE outbox._is_sequence_unordered()
UNION ALL
SELECT 'keys hashed by the other engine', format('rows were loaded that use %s', name),
       'Run outbox.repair(), or outbox-relay install.'
FROM outbox._other_hashes
UNION ALL
SELECT problem, format('ids %s', array_agg(id ORDER BY id)),
       CASE problem
           WHEN 'entries lost' THEN 'Their contents are gone; enqueue them again from their source '
                                    'or a backup. outbox.repair() lets their keys go on.'
           WHEN 'entries not queued' THEN 'Run outbox.repair(), and they are delivered.'
           ELSE 'Run outbox.repair().' END
FROM outbox._misplaced GROUP BY problem
UNION ALL
SELECT 'keys stuck', format('the queues of %s keys are damaged', count(*)), 'Run outbox.repair().'
FROM outbox._broken_lanes HAVING count(*) > 0
UNION ALL
SELECT 'idempotency keys not freed', format('ids %s', array_agg(entry_id ORDER BY entry_id)),
       'Run outbox.repair().'
FROM outbox._stale_keys HAVING count(*) > 0
UNION ALL
SELECT 'destination missing', format('entries wait for destination number %s, which is gone', id),
       format('Run outbox.repair(), which makes it again as recovered_%s.', id)
FROM outbox._unknown_destinations
UNION ALL
SELECT * FROM outbox._problems_of_rights()
UNION ALL
SELECT 'not crash-safe', format('%s is UNLOGGED', oid::regclass),
       format('Run ALTER TABLE %s SET LOGGED.', oid::regclass)
FROM pg_class
WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'S') AND relpersistence = 'u'
  AND relname <> '_poll'
UNION ALL
SELECT 'trigger disabled', format('%I on %s', tgname, tgrelid::regclass),
       format('Run ALTER TABLE %s ENABLE ALWAYS TRIGGER %I.', tgrelid::regclass, tgname)
FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
WHERE pronamespace = 'outbox'::regnamespace AND tgenabled = 'D'
UNION ALL
SELECT 'moved rows are delivered again',
       format('%s was adopted by version 0.1.0', tgrelid::regclass),
       'As its owner, call outbox.unadopt and then outbox.adopt in one transaction.'
FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
WHERE tgname = 'outbox_enqueue' AND tgparentid = 0 AND tgqual IS NULL AND relkind = 'p'
  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.tgrelid AND tgname = 'outbox_mark_sent')
UNION ALL
-- Up to 0.2.0, adopt cast a payload of any other type than jsonb and bytea to text.
SELECT 'wrong payloads are delivered',
       format('%s sends its column %I as text, though that is %s', tgrelid::regclass, attname,
              atttypid::regtype),
       'As its owner, call outbox.unadopt and then outbox.adopt in one transaction.'
FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid JOIN pg_attribute ON attrelid = tgrelid
WHERE tgname = 'outbox_enqueue' AND tgparentid = 0
  AND strpos(prosrc, format('convert_to(NEW.%I::text', attname)) > 0
  AND outbox._base_type(atttypid) IN ('oid'::regtype, 'bytea'::regtype)
UNION ALL
SELECT 'trigger misses writes', format('%I on %s', tgname, tgrelid::regclass),
       'Drop it, or make it an AFTER ROW trigger.'
FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_proc p ON p.oid = tgfoid
WHERE relnamespace = 'outbox'::regnamespace AND pronamespace <> relnamespace
  AND tgtype & 12 <> 0  -- on INSERT or DELETE
  AND tgtype & 3 <> 1   -- and not AFTER ROW
$$;

-- The part of check that runs as the owner. A problem may concern any destination, so a confined
-- role sees only the kind of each problem and not its details.
CREATE FUNCTION outbox._check_as(caller outbox._caller)
RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF outbox._allowed_destinations(outbox._entitled(caller, 'check'), '{check}') IS NULL THEN
        RETURN QUERY SELECT * FROM outbox._problems();
    ELSE
        RETURN QUERY
        SELECT found.problem, 'not shown to a role that is confined',
               'Ask the outbox''s owner to check.'
        FROM outbox._problems() AS found;
    END IF;
END $$;

CREATE FUNCTION outbox.check() RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE sql STABLE AS $$
SELECT * FROM outbox._check_as(current_user)
$$;
COMMENT ON FUNCTION outbox.check IS
    'Lists what is wrong with the stored outbox; nothing if all is well.';
