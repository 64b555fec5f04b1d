-- Hashes a generation into the number that the sequence _verified stores. A dump carries that
-- sequence's value, but a restored copy must be verified again. So the hash also covers the
-- database's name and the server's start time.
CREATE FUNCTION outbox._shared_generation(generation text) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT hashtextextended(concat_ws(' ', generation, current_database(),
                                  extract(epoch FROM pg_postmaster_start_time())) COLLATE "C", 0)
$$;

-- Calls _verify_tables, unless nothing has changed since that check last passed.
CREATE FUNCTION outbox._require_sound() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    generation text;
BEGIN
    IF (SELECT is_sound AND has_own_hash IS NOT FALSE FROM outbox._soundness) THEN
        RETURN;
    END IF;
    -- A tool that cleans up between tests may reset every sequence, which would bring back an old
    -- generation. An _epoch far below the clock's microseconds is new or was reset, so advance it.
    --
    -- If this connection has verified the present generation, the tables have changed without
    -- starting a new one. Writers do not look at the tables, so they must be told.
    IF coalesce(pg_sequence_last_value('outbox._epoch'), 1) < 1e15
       OR current_setting('outbox.verified', true) = outbox._generation() THEN
        PERFORM outbox._invalidate_caches();
    END IF;
    generation := outbox._generation();
    PERFORM outbox._verify_tables();
    PERFORM set_config('outbox.verified', generation, false);
    PERFORM setval('outbox._verified', outbox._shared_generation(generation))
    WHERE current_setting('transaction_isolation') = 'serializable';
END $$;

-- Checks the tables before an enqueue, records this engine's hash, and seeds the message ids. The
-- connection's next enqueues skip all that for as long as the generation lasts.
CREATE FUNCTION outbox._check_for_writing() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    generation text := outbox._generation();
BEGIN
    PERFORM outbox._require_sound(), outbox._note_hash(), outbox._seed_message_ids();
    -- If this transaction wrote the hash's row, the setting ends with it. A session's setting would
    -- outlast a ROLLBACK PREPARED, which takes the row away.
    PERFORM set_config('outbox.checked_for_writing', generation,
                       current_setting('outbox.noted_hash', true) IS NOT DISTINCT FROM 'on');
END $$;
