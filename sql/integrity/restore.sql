-- Whether the insert that is beginning comes from outside the outbox. An insert by one of our own
-- functions is recognised by its search_path. The caller's search_path applies, so every name must
-- be qualified.
--
-- An enqueue of the SQL engine asks this for several triggers. PostgreSQL would parse a condition in
-- the WHEN clause for each, and set up one in the trigger function for each. This function is set
-- up once, which raises the commit rate by about 4%.
CREATE FUNCTION outbox._is_foreign_insert() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- A function that was created under quote_all_identifiers has the second spelling.
    RETURN pg_catalog.current_setting('search_path') OPERATOR(pg_catalog.<>)
           ALL (ARRAY['pg_catalog, pg_temp', '"pg_catalog", "pg_temp"']);
END $$;

-- The statement trigger for such an insert, which is taken to be part of a restore. The lock makes
-- _require_whole_copy fail, so writers and workers refuse to work until the loading transaction
-- ends.
CREATE FUNCTION outbox._announce_restore() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOCK outbox._restore IN SHARE MODE;
    PERFORM outbox._invalidate_caches();
    RETURN NULL;
END $$;

-- Raises an error if the sequence is behind "stored", the highest of its values in any row. Such a
-- sequence would hand out a value that is in use.
CREATE FUNCTION outbox._require_sequence(sequence regclass, stored bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF stored > coalesce(pg_sequence_last_value(sequence), 0) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            '%s is behind its rows: a restore has not ended, or this is a logical replica. '
            'Wait until the copy is whole; if this goes on, run outbox.repair()', sequence);
    END IF;
END $$;

-- Raises an error while a restore or a logical replication subscription is still copying the
-- outbox's tables.
CREATE FUNCTION outbox._require_whole_copy() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK outbox._restore IN ROW EXCLUSIVE MODE NOWAIT;
    IF EXISTS (SELECT FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
               WHERE relnamespace = 'outbox'::regnamespace AND srsubstate NOT IN ('s', 'r'))
       -- A dump of the SQL engine creates primary keys and triggers after it has loaded the rows. A
       -- missing key or trigger therefore means that the restore has not ended.
       OR EXISTS (SELECT FROM pg_class c
                  WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r' AND relname ^@ '_'
                    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary))
       OR ((SELECT engine FROM outbox.version()) = 'sql' AND NOT EXISTS (
               SELECT FROM pg_trigger
               WHERE tgrelid = 'outbox._ready'::regclass AND tgname = 'order_at_commit'))
    THEN
        RAISE lock_not_available;
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE =
        'a restore or a subscription is still copying the outbox; wait until it has ended, '
        'and then if this goes on, run outbox.repair()';
END $$;

-- Raises an error if the tables are partly copied, if the next entry id would not be above all
-- stored ids, or if the data was hashed by the other engine.
--
-- The order of delivery depends on each new id being above every stored id. That can fail in three
-- ways: a logical replica does not receive the sequence's position, a restore sets the position
-- last, and setval can turn it back. For speed, each engine recognises the usual case by itself,
-- and calls this function otherwise.
CREATE FUNCTION outbox._verify_tables() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_new boolean;
    is_behind boolean := false;
    has_other_hashes boolean := false;
    problem text;
BEGIN
    PERFORM outbox._require_whole_copy();

    -- Under SERIALIZABLE, reading the empty tables would make the first two writers conflict. If
    -- nothing was ever stored, there is nothing to check either.
    is_new := current_setting('transaction_isolation') = 'serializable'
              AND pg_relation_size('outbox._message') = 0 AND pg_relation_size('outbox._hash') = 0;
    IF NOT is_new THEN
        is_behind := (TABLE outbox._is_behind);
        -- The views _sequences and _other_hashes are read only when needed. Even planning a query
        -- on them takes a reader's lock on tables that the caller may write later, which risks a
        -- deadlock; see _lock_for_writing.
        IF (SELECT last_value = 1 AND NOT is_called FROM outbox._message_id_seq) THEN
            -- The view reads the sequence again, since the first entry may have committed by now.
            is_behind := EXISTS (SELECT FROM outbox._sequences
                                 WHERE sequence = 'outbox._message_id_seq' AND stored > drawn);
        END IF;
        IF (SELECT bool_and(name = outbox._hash_name()) FROM outbox._hash) IS NOT TRUE THEN
            has_other_hashes := EXISTS (TABLE outbox._other_hashes);
        END IF;
    END IF;
    problem := CASE
        WHEN outbox._is_sequence_unordered()
        THEN 'outbox._message_id_seq must count upwards with CACHE 1, '
             'or entries would lose their order'
        WHEN is_behind
        THEN 'the outbox''s sequences are behind its rows: a restore has not ended, '
             'or this is a logical replica. Wait until the copy is whole'
        WHEN has_other_hashes
        THEN 'the outbox has rows of the other engine, which hashes keys in another way' END;
    IF problem IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            problem || '; if this goes on, run outbox.repair()';
    END IF;
END $$;

-- Whether the sequence of entry ids has settings that let a later entry get a lower id. With a
-- CACHE above 1, each connection draws from a range of its own.
CREATE FUNCTION outbox._is_sequence_unordered() RETURNS boolean LANGUAGE sql STABLE AS $$
SELECT seqincrement < 0 OR seqcache > 1
FROM pg_sequence WHERE seqrelid = 'outbox._message_id_seq'::regclass
$$;
