-- Pauses an endpoint that only fails. Returns false if somebody else is changing its settings, since
-- a worker waits for nobody. The next failure then tries again.
CREATE FUNCTION outbox._disable_endpoint(endpoint_id int, reason text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    disabled text;
BEGIN
    UPDATE outbox._destination SET paused = true
    WHERE ctid = (SELECT ctid FROM outbox._destination
                  WHERE id = endpoint_id AND NOT paused FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING name INTO disabled;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM outbox._wake(endpoint_id), outbox._write_audit(
        'configure', concat_ws(': ', reason, jsonb_build_object('paused', true)), NULL,
        ARRAY[NULL::bigint], disabled);
    RETURN true;
END $$;

CREATE FUNCTION outbox.report_endpoint(
    destination text, revision uuid, failure text, is_down boolean DEFAULT false,
    disable_after interval DEFAULT '3 days'
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    longest_break CONSTANT interval := '1 minute';
    moment timestamptz := clock_timestamp();
    endpoint_id int;
    time_allowed interval;
    since timestamptz;
    has_disabled boolean := false;
BEGIN
    PERFORM outbox._require_read_committed(),
            outbox._require_reach('report_endpoint', destination),
            outbox._check_interval('disable_after', disable_after, '0', '100 years');
    -- Take the writer's lock before the tables are read; see _lock_for_writing.
    LOCK outbox._message, outbox._destination, outbox._endpoint_failure IN ROW EXCLUSIVE MODE;
    -- Calls that were made before a change or a pause say nothing about what follows.
    SELECT d.id INTO endpoint_id
    FROM outbox._destination d JOIN outbox._endpoint e ON e.destination_id = d.id
    WHERE d.name = destination AND e.revision = revision AND NOT d.paused;
    IF NOT FOUND OR failure IS NULL THEN
        DELETE FROM outbox._endpoint_failure f WHERE f.destination_id = endpoint_id;
        RETURN false;
    END IF;
    -- Reports of the calls that led to a disabling may still be on their way after a quick resume.
    IF EXISTS (SELECT FROM outbox._endpoint_failure f
               WHERE (f.destination_id, f.revision) = (endpoint_id, revision) AND f.has_disabled
                 AND f.last_at BETWEEN moment - interval '5 s' AND moment) THEN
        RETURN false;
    END IF;

    time_allowed := outbox._duration(coalesce(disable_after, '3 days'));
    -- An endpoint that was disabled and is resumed starts anew. So does one that was not called for
    -- long, since two failures that lie days apart do not show that it failed in between.
    since := least(moment, (
        SELECT f.since FROM outbox._endpoint_failure f
        WHERE (f.destination_id, f.revision) = (endpoint_id, revision) AND NOT f.has_disabled
          AND moment < f.last_at + greatest(time_allowed, '1 hour')));
    failure := outbox.status_line(outbox._one_line(failure));
    IF moment >= since + time_allowed THEN
        has_disabled := outbox._disable_endpoint(endpoint_id, CASE disable_after
            WHEN '0' THEN format('disabled after %s', failure)
            ELSE format('disabled after nothing but failure since %s, last %s',
                        date_trunc('second', since), failure) END);
    END IF;
    -- A relay probes a destination that is down every two seconds. Hundreds of customers may be down
    -- for days, so the breaks between their probes grow with the outage.
    INSERT INTO outbox._endpoint_failure
    VALUES (endpoint_id, revision, since, moment, failure,
            CASE WHEN is_down AND NOT has_disabled
                 THEN moment + least((moment - since) / 4, longest_break) END,
            has_disabled)
    ON CONFLICT ON CONSTRAINT _endpoint_failure_pkey DO UPDATE
    SET revision = excluded.revision, since = excluded.since, last_at = excluded.last_at,
        reason = excluded.reason, next_call_at = excluded.next_call_at,
        has_disabled = excluded.has_disabled;
    RETURN has_disabled;
END $$;
COMMENT ON FUNCTION outbox.report_endpoint IS
    'Notes that calls to an endpoint have failed, or with NULL that one has succeeded. Returns '
    'whether that has disabled the endpoint.';
