CREATE FUNCTION outbox.wait(
    destinations text[] DEFAULT '{default}', timeout interval DEFAULT '1 second'
) RETURNS text[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    started timestamptz := clock_timestamp();
    seconds float8 := extract(epoch FROM coalesce(timeout, '1 second'));
    deadline timestamptz;
    names text[];
    seen text;
    found_work record;
BEGIN
    PERFORM outbox._require_read_committed();
    IF seconds < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'timeout must not be negative';
    END IF;
    deadline := started + make_interval(secs => least(seconds, 30));
    names := ARRAY(
        SELECT name
        FROM unnest(coalesce(destinations, '{default}')) WITH ORDINALITY AS given (name, place)
        GROUP BY name ORDER BY min(place));
    PERFORM outbox._require('an element of destinations', NULL::text)
    WHERE array_position(names, NULL) IS NOT NULL;
    LOOP
        seen := outbox._listen();
        found_work := outbox._find_work(names);
        EXIT WHEN found_work.names <> '{}' OR clock_timestamp() >= deadline
               OR clock_timestamp() < started;
        EXIT WHEN NOT outbox._sleep(seen, least(found_work.next_check, deadline), started)
              AND found_work.next_check > deadline;
    END LOOP;
    PERFORM outbox._note_poll(id) FROM unnest(found_work.ids) AS id
    WHERE id NOT IN (SELECT destination_id FROM outbox._poll WHERE cardinality(names) > 1
                     AND clock_timestamp() - at BETWEEN '0' AND outbox._poll_lag());
    RETURN found_work.names;
END $$;

-- Wakes the waiting workers when this transaction ends. On the SQL engine there is nothing to do,
-- since a waiting worker watches for commits by itself.
CREATE FUNCTION outbox._wake(destination_id int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
END $$;

-- Call this before checking for work, and give the result to _sleep. Any commit that the check
-- misses then ends the sleep.
CREATE FUNCTION outbox._listen() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN pg_current_snapshot();
END $$;

-- Sleeps until a transaction that may have brought work has ended since the _listen that returned
-- "seen", and returns true. Returns false if the time "until" comes first.
--
-- The SQL engine polls pg_current_snapshot(), which costs far less than checking for work. Each
-- pause is a quarter of the time that has passed from "since" on, within the bounds below.
CREATE FUNCTION outbox._sleep(seen text, until timestamptz, since timestamptz) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    shortest CONSTANT interval := '1 ms';
    longest CONSTANT interval := '50 ms';
    moment timestamptz := clock_timestamp();
BEGIN
    -- Also stop if the clock is set back, which would otherwise prolong the sleep.
    WHILE moment < until AND moment >= since LOOP
        PERFORM pg_sleep(date_part('epoch', least(
            greatest((moment - since) / 4, shortest), longest, until - moment)));
        IF pg_current_snapshot()::text <> seen THEN
            RETURN true;
        END IF;
        moment := clock_timestamp();
    END LOOP;
    RETURN false;
END $$;
