-- A function cannot set statement_timeout for the statement that is calling it. So exchange
-- enforces "timeout" by itself: it limits the long poll, each wait for a lock and the claim's scan,
-- and raises query_canceled if the call has still taken too long.
CREATE FUNCTION outbox.exchange(
    destination text DEFAULT 'default',
    finished uuid[] DEFAULT NULL,
    max_entries int DEFAULT 100,
    max_bytes int DEFAULT 16777216,
    worker text DEFAULT NULL,
    max_keys int DEFAULT NULL,
    one_each boolean DEFAULT false,
    patience interval DEFAULT NULL,
    timeout interval DEFAULT NULL
) RETURNS bytea
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '500 ms'
SET enable_bitmapscan = off AS $$
DECLARE
    -- The cap on max_bytes. The result is one value, which PostgreSQL limits to 1 GB, and keys and
    -- topics are not counted in max_bytes.
    most_bytes CONSTANT int := 268435456;
    -- A result of this size may not fit into the socket's buffer.
    large_result CONSTANT int := 16384;
    deadline timestamptz;
    lease_id uuid;
    all_finished boolean := true;
    batch outbox._batch;
    result bytea;
BEGIN
    PERFORM outbox._begin_writing(),
            outbox._check_claim(nullif(max_entries, 0), NULL, worker, max_bytes, max_keys,
                                patience, timeout);
    patience := outbox._duration(patience);
    timeout := outbox._duration(timeout);
    PERFORM outbox._require_reach('claim', coalesce(destination, 'default'))
    WHERE patience > '0' OR max_entries = 0;
    -- The commit is not flushed. A crash can then lose a lease or an ack, but either loss only
    -- causes entries to be sent again.
    SET LOCAL synchronous_commit = off;

    deadline := clock_timestamp() + timeout;
    IF timeout < '500 ms' THEN
        PERFORM set_config('lock_timeout', (extract(epoch FROM timeout) * 1000)::int::text, true);
    END IF;
    IF patience > '0' THEN
        PERFORM outbox._long_poll(outbox._destination_id(coalesce(destination, 'default')),
                             least(patience, timeout));
    END IF;
    FOREACH lease_id IN ARRAY coalesce(array_remove(finished, NULL), '{}') LOOP
        all_finished := outbox._finish_whole(lease_id) AND all_finished;
    END LOOP;
    IF max_entries IS DISTINCT FROM 0 THEN
        batch := outbox._claim(
            destination, max_entries, NULL, worker,
            CASE WHEN max_bytes > most_bytes THEN most_bytes ELSE max_bytes END,
            max_keys, one_each IS TRUE, timeout, waits_for_turn => false);
    END IF;
    result := outbox._packed(all_finished, batch);
    IF clock_timestamp() > deadline THEN
        RAISE query_canceled USING MESSAGE = 'canceling statement due to statement timeout';
    END IF;

    -- The server sends the result before it commits. If the relay freezes and stops reading, a
    -- large result would keep this transaction running with its locks. So have the connection time
    -- out after about the length of the lease.
    IF length(result) > large_result THEN
        PERFORM set_config(
            'tcp_user_timeout',
            greatest(extract(epoch FROM batch.length) * 1000, 1000)::int::text, true);
    END IF;
    RETURN result;
END $$;
