-- Removing an endpoint only marks its destination as dropped, and forgets the secrets. To discard
-- its entries there and then, the application would have to wait for the workers that have locked
-- them, and for the transactions that are still enqueuing. So that is left to housekeep. No claim
-- gets the entries meanwhile.

-- Whether this is the name of a removed endpoint. What is enqueued for one is dropped, since an
-- application cannot help racing with a customer who leaves.
CREATE FUNCTION outbox._is_removed(destination text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM outbox._destination
                   WHERE name = destination AND is_endpoint AND dropped);
END $$;

CREATE FUNCTION outbox._remove_endpoint_as(caller outbox._caller, destination text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    removed_id int;
BEGIN
    PERFORM outbox._require_reach('remove_endpoint', destination,
                                  outbox._entitled(caller, 'remove_endpoint')),
            outbox._require('destination', destination);
    -- Take the writer's lock before the tables are read; see _lock_for_writing.
    LOCK outbox._message, outbox._destination, outbox._endpoint IN ROW EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM outbox._settings WHERE name = destination AND NOT is_endpoint) THEN
        RAISE wrong_object_type USING MESSAGE =
            format('destination "%s" was not created by set_endpoint', destination);
    END IF;
    UPDATE outbox._endpoint
    SET revision = gen_random_uuid(), url = NULL, shown_url = NULL, signing_secrets = '{}',
        headers = '{}'
    WHERE destination_id = (SELECT id FROM outbox._destination WHERE name = destination)
      AND url IS NOT NULL
    RETURNING destination_id INTO removed_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    UPDATE outbox._destination SET dropped = true WHERE id = removed_id;
    PERFORM outbox._wake(removed_id),
            outbox._write_audit('remove_endpoint', NULL, NULL, ARRAY[NULL::bigint], destination);
    RETURN true;
END $$;

CREATE FUNCTION outbox.remove_endpoint(destination text) RETURNS boolean
LANGUAGE sql AS $$
SELECT outbox._remove_endpoint_as(current_user, destination)
$$;
COMMENT ON FUNCTION outbox.remove_endpoint IS
    'Removes a customer''s endpoint, and gives up on its entries. False if there was none.';

-- Discards up to "most" entries of a removed endpoint and returns how many, and deletes what else
-- refers to the endpoint. If anything is locked, it leaves the whole endpoint to a later call.
CREATE FUNCTION outbox._clear_endpoint(removed_id int, most int) RETURNS int
LANGUAGE plpgsql SET lock_timeout = '1 ms' AS $$
DECLARE
    discarded bigint[];
BEGIN
    discarded := outbox._discard(even_if_leased => false, entry_ids => ARRAY(
        SELECT id FROM outbox._state WHERE status = 'blocked' AND destination_id = removed_id
        UNION ALL
        SELECT id FROM outbox._queue WHERE destination_id = removed_id
        LIMIT most));
    IF discarded <> '{}' THEN
        PERFORM outbox._write_audit('discard', 'the endpoint was removed', NULL, discarded);
    END IF;
    DELETE FROM outbox._endpoint WHERE destination_id = removed_id;
    IF FOUND THEN
        DELETE FROM outbox._endpoint_failure WHERE destination_id = removed_id;
        DELETE FROM outbox._history WHERE removed_id IN (source_id, destination_id);
        DELETE FROM outbox._subscription WHERE removed_id IN (source_id, destination_id);
    END IF;
    RETURN cardinality(discarded);
EXCEPTION WHEN lock_not_available THEN
    RETURN 0;
END $$;

-- The part of housekeep for removed endpoints. Returns how many entries it has discarded. An entry
-- may be committed long after its endpoint was removed, so this looks at all that have entries.
CREATE FUNCTION outbox._clear_removed_endpoints(most int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    -- Each takes a subtransaction, and PostgreSQL slows down when a transaction has more than 64.
    most_endpoints CONSTANT int := 50;
    removed_id int;
    discarded int := 0;
BEGIN
    FOR removed_id IN
        SELECT id FROM outbox._destination
        WHERE dropped AND id = ANY (outbox._endpoints_with_entries() || ARRAY(
            SELECT destination_id FROM outbox._endpoint WHERE url IS NULL))
        ORDER BY random() LIMIT most_endpoints
    LOOP
        discarded := discarded + outbox._clear_endpoint(removed_id, most - discarded);
    END LOOP;
    RETURN discarded;
END $$;
