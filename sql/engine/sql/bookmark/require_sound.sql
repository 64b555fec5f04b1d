-- Refuses tables that are not whole, or in which the next id would not be above all others.
CREATE FUNCTION outbox._require_sound() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    generation text;
    is_serializable boolean := current_setting('transaction_isolation') = 'serializable';
    is_new boolean;
    is_behind boolean := false;
    has_other_hashes boolean := false;
    problem text;
BEGIN
    IF (SELECT is_sound AND has_own_hash IS NOT FALSE FROM outbox._soundness) THEN
        RETURN;
    END IF;
    -- A test cleaner that resets every sequence would otherwise bring an old generation back.
    IF coalesce(pg_sequence_last_value('outbox._epoch'), 1) < 1e15 THEN
        PERFORM outbox._forget();
    END IF;
    generation := outbox._generation();
    PERFORM outbox._require_whole_copy();

    -- Nothing was ever stored, and reading would make the first two writers conflict.
    is_new := is_serializable AND pg_relation_size('outbox._message') = 0
              AND pg_relation_size('outbox._hash') = 0;
    IF NOT is_new THEN
        is_behind := EXISTS (SELECT FROM outbox._message
                             WHERE id > (SELECT last_value - (NOT is_called)::int
                                         FROM outbox._message_id_seq));
        -- These views name tables that the caller may go on to write, and planning a statement
        -- already locks what it names; see _lock_for_writing.
        IF (SELECT last_value = 1 AND NOT is_called FROM outbox._message_id_seq) THEN
            -- The view reads the sequence again, since the first entry may have committed by now.
            is_behind := EXISTS (SELECT FROM outbox._sequences
                                 WHERE sequence = 'outbox._message_id_seq' AND stored > drawn);
        END IF;
        IF (SELECT has_own_hash IS NOT TRUE FROM outbox._soundness) THEN
            has_other_hashes := EXISTS (TABLE outbox._other_hashes);
        END IF;
    END IF;
    problem := CASE
        WHEN EXISTS (SELECT FROM pg_sequence WHERE seqrelid = 'outbox._message_id_seq'::regclass
                                               AND (seqincrement < 0 OR seqcache > 1))
        THEN 'outbox._message_id_seq must count upwards with CACHE 1, '
             'or entries would lose their order'
        WHEN is_behind
        THEN 'the outbox''s sequences are behind its rows: a restore has not ended, '
             'or this is a logical replica. Wait until the copy is whole'
        WHEN has_other_hashes
        THEN 'the outbox has rows of the native engine, which hashes keys in another way' END;
    IF problem IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            problem || '; if this goes on, run outbox.repair()';
    END IF;
    PERFORM set_config('outbox.verified', generation, false);
    PERFORM setval('outbox._verified', outbox._shared_generation(generation)) WHERE is_serializable;
END $$;
