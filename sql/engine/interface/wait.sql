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
        -- Take the snapshot before checking for work. Any commit that the check misses then changes
        -- the snapshot, which ends the sleep.
        seen := pg_current_snapshot();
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
