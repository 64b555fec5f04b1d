-- How a relay serves thousands of endpoints.
--
-- The naive relay reads all endpoints, and waits for each as it does for a destination of its file.
-- But each wait checks every destination that it names, so an idle relay would cost ten thousand
-- checks a second. It would also keep every customer's secrets and connections for nothing.
--
-- So a relay serves only the endpoints that have had work lately. It names those in its call of
-- follow_endpoints, which looks for work among all the others, and starts from the queue's rows.

-- The endpoints that may be called now.
CREATE FUNCTION outbox._callable_endpoints(ids int[])
RETURNS TABLE (destination text, endpoint outbox._endpoint) LANGUAGE sql AS $$
SELECT d.name, e
FROM outbox._destination d JOIN outbox._endpoint e ON e.destination_id = d.id
WHERE d.id = ANY (ids) AND NOT d.dropped AND NOT d.paused
  AND NOT EXISTS (
      SELECT FROM outbox._endpoint_failure f
      WHERE (f.destination_id, f.revision) = (d.id, e.revision)
        AND f.next_call_at > clock_timestamp() AND f.last_at <= clock_timestamp() OFFSET 0)
$$;

-- Checks once what follow_endpoints has to return. An endpoint to start has its row in "endpoints",
-- and one to stop has NULL there.
--
-- The check may take an endpoint for due although a claim would get nothing, which costs only a
-- claim. As in _find_work, it runs in a block that is rolled back, so that no lock is kept.
CREATE FUNCTION outbox._endpoint_changes(
    serving text[], revisions uuid[], most int, OUT names text[], OUT endpoints outbox._endpoint[]
) LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    allowed text[];
    served_ids int[];
BEGIN
    allowed := outbox._allowed_destinations(outbox._session_role(), '{follow_endpoints}');
    served_ids := ARRAY(SELECT id FROM outbox._destination WHERE name = ANY (serving));
    SELECT array_agg(destination), array_agg(endpoint) INTO names, endpoints
    FROM (
        SELECT destination, NULL::outbox._endpoint AS endpoint
        FROM (SELECT * FROM unnest(serving, revisions) AS served (destination, revision)
              EXCEPT
              SELECT destination, (endpoint).revision FROM outbox._callable_endpoints(served_ids)
              WHERE allowed IS NULL OR destination = ANY (allowed)) outdated
        UNION ALL
        (SELECT destination, endpoint
         FROM (SELECT * FROM outbox._callable_endpoints(ARRAY(
                   SELECT unnest(outbox._occupied(outbox._first_endpoint_id()))
                   EXCEPT SELECT unnest(served_ids)))
               -- In random order, so that none starves while a relay has no room for all.
               ORDER BY random() OFFSET 0) shuffled
         WHERE (allowed IS NULL OR destination = ANY (allowed))
           AND outbox._may_have_work((endpoint).destination_id, moment)
         LIMIT most)) changes;
    RAISE no_data_found;
EXCEPTION WHEN no_data_found OR lock_not_available THEN
    RETURN;
END $$;

CREATE FUNCTION outbox._may_have_work(for_destination int, moment timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE COST 10000 AS $$
BEGIN
    RETURN EXISTS (SELECT FROM outbox._ready WHERE destination_id = for_destination)
        OR EXISTS (SELECT FROM outbox._lane
                   WHERE destination_id = for_destination AND due_at <= moment)
        OR EXISTS (SELECT FROM outbox._lease
                   WHERE destination_id = for_destination AND expires_at <= moment)
        OR EXISTS (SELECT FROM outbox._intent WHERE destination_id = for_destination);
END $$;

CREATE FUNCTION outbox.follow_endpoints(
    serving text[] DEFAULT '{}', revisions uuid[] DEFAULT '{}', max_rows int DEFAULT 100,
    timeout interval DEFAULT '1 second'
) RETURNS TABLE (destination text, revision uuid, url text, signing_secrets text[], headers jsonb)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    started timestamptz := clock_timestamp();
    deadline timestamptz := started + least(coalesce(timeout, '1 second'), '30 seconds');
    checked_at timestamptz;
    seen text;
    changes record;
BEGIN
    PERFORM outbox._require_read_committed(), outbox._check_range('max_rows', max_rows, 0, 100000);
    LOOP
        checked_at := clock_timestamp();
        seen := outbox._listen();
        changes := outbox._endpoint_changes(serving, revisions, coalesce(max_rows, 100));
        EXIT WHEN changes.names IS NOT NULL OR clock_timestamp() NOT BETWEEN started AND deadline;
        -- On a busy server every sleep ends at once. This pause keeps the checks to a fifth of a core.
        PERFORM pg_sleep(least(4 * date_part('epoch', clock_timestamp() - checked_at), 1));
        EXIT WHEN NOT outbox._sleep(seen, deadline, started);
    END LOOP;
    PERFORM outbox._note_poll(outbox._poll_id(NULL, is_endpoint => true));
    RETURN QUERY
    SELECT name, e.revision, e.url, e.signing_secrets, e.headers
    FROM unnest(changes.names) WITH ORDINALITY AS change (name, place)
    JOIN unnest(changes.endpoints) WITH ORDINALITY e ON e.ordinality = place;
END $$;
COMMENT ON FUNCTION outbox.follow_endpoints IS
    'Waits for endpoints to start serving, and for served ones to stop, which have no revision.';

CREATE FUNCTION outbox.require_endpoint(destination text, revision uuid) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._require_reach('require_endpoint', destination);
    IF NOT EXISTS (SELECT FROM outbox._endpoint e
                   WHERE e.destination_id = (SELECT id FROM outbox._destination
                                             WHERE name = destination AND is_endpoint)
                     AND e.revision = require_endpoint.revision) THEN
        RAISE undefined_object USING MESSAGE = format(
            'endpoint "%s" has changed; read it again with outbox.follow_endpoints',
            left(destination, 80));
    END IF;
END $$;
COMMENT ON FUNCTION outbox.require_endpoint IS
    'Raises an error unless the endpoint has this revision. Call it after a claim, before the commit.';
