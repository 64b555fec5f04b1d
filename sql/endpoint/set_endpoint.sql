-- Customers' endpoints, from end to end.
--
-- An endpoint is a destination whose URL and secrets are rows, and not lines of a relay's file. Its
-- entries, order, retries and blocks are those of any destination.
--
-- 1. set_endpoint creates the destination, and stores the URL under a new revision.
-- 2. A relay learns from follow_endpoints which endpoints have work, and delivers only to those.
-- 3. A claim names its destination, and a name may pass to another customer. So each claim of a
--    relay ends with require_endpoint, which undoes the claim unless the revision still holds.
-- 4. report_endpoint notes how the calls went, and disables an endpoint that only fails.
-- 5. remove_endpoint drops the destination, and housekeep discards what waited for it.

-- If the name is that of a removed endpoint, gives that destination another name. Whatever takes the
-- name next then gets a new id, and so none of the entries, keys or subscriptions of the former.
CREATE FUNCTION outbox._free_endpoint_name(wanted text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_name text;
BEGIN
    UPDATE outbox._destination SET name = format('%s (removed %s)', name, id)
    WHERE name = wanted AND is_endpoint AND dropped RETURNING name INTO new_name;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    -- The audit trail and the rights go by name.
    UPDATE outbox._audit SET destination = new_name WHERE destination = wanted;
    IF EXISTS (SELECT FROM outbox._permission WHERE destination = wanted) THEN
        UPDATE outbox._permission SET destination = new_name WHERE destination = wanted;
    END IF;
END $$;

-- Returns the id of the endpoint with this name, and creates its destination if the name is free.
-- The destination cannot be removed until this transaction ends.
CREATE FUNCTION outbox._endpoint_destination(wanted text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_row record;
BEGIN
    -- Each further round follows a concurrent call for the same name, for which this one has waited.
    LOOP
        PERFORM outbox._free_endpoint_name(wanted);
        SELECT id, is_endpoint INTO found_row FROM outbox._settings WHERE name = wanted;
        IF NOT FOUND THEN
            PERFORM outbox._require_sequence('outbox._destination_id_seq', max(id))
            FROM outbox._destination;
            WITH created AS (
                INSERT INTO outbox._destination (name, is_endpoint) VALUES (wanted, true)
                ON CONFLICT DO NOTHING RETURNING id)
            INSERT INTO outbox._endpoint (destination_id, revision, url, signing_secrets, headers)
            SELECT id, gen_random_uuid(), '', '{}', '{}' FROM created;
        ELSIF NOT found_row.is_endpoint THEN
            RAISE duplicate_object USING MESSAGE = format(
                'destination "%s" was not created by set_endpoint; choose another name', wanted);
        ELSE
            PERFORM FROM outbox._endpoint
            WHERE destination_id = found_row.id AND url IS NOT NULL FOR UPDATE;
            IF FOUND THEN
                RETURN found_row.id;
            END IF;
            -- Without this, a row that somebody has deleted by hand would keep the loop going.
            UPDATE outbox._destination SET dropped = true WHERE id = found_row.id AND NOT dropped;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION outbox._set_endpoint_as(
    caller outbox._caller, destination text, url text, signing_secrets text[], headers jsonb
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    shown_url text;
    endpoint_id int;
BEGIN
    PERFORM outbox._require_reach('set_endpoint', destination,
                                  outbox._entitled(caller, 'set_endpoint')),
            outbox._require('destination', destination),
            outbox._check_one_line('destination', destination),
            outbox._check_signing_secrets(signing_secrets),
            outbox._check_endpoint_headers(headers);
    shown_url := outbox._checked_url(url);
    -- Take the writer's lock before the tables are read; see _lock_for_writing.
    LOCK outbox._message, outbox._destination, outbox._endpoint IN ROW EXCLUSIVE MODE;
    endpoint_id := outbox._endpoint_destination(destination);

    SELECT coalesce(signing_secrets, e.signing_secrets), coalesce(headers, e.headers)
    INTO signing_secrets, headers FROM outbox._endpoint e WHERE e.destination_id = endpoint_id;
    signing_secrets := ARRAY(SELECT unnest(signing_secrets));
    UPDATE outbox._endpoint e
    SET revision = gen_random_uuid(), url = url, shown_url = shown_url,
        signing_secrets = signing_secrets, headers = headers
    WHERE e.destination_id = endpoint_id
      AND (e.url, e.signing_secrets, e.headers) <> (url, signing_secrets, headers);
    IF FOUND THEN
        PERFORM outbox._wake(endpoint_id), outbox._write_audit(
            'set_endpoint',
            jsonb_build_object('url', shown_url, 'secrets', cardinality(signing_secrets))::text,
            NULL, ARRAY[NULL::bigint], destination);
    END IF;
END $$;

CREATE FUNCTION outbox.set_endpoint(
    destination text, url text, signing_secrets text[] DEFAULT NULL, headers jsonb DEFAULT NULL
) RETURNS void
LANGUAGE sql AS $$
SELECT outbox._set_endpoint_as(current_user, destination, url, signing_secrets,
                               nullif(headers, 'null'))
$$;
COMMENT ON FUNCTION outbox.set_endpoint IS
    'Creates or changes a customer''s endpoint. NULL keeps its secrets or headers as they are.';
