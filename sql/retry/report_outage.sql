CREATE FUNCTION outbox.report_outage(destination text, worker text, reason text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    reported_id int := outbox._managed_destination(outbox._session_role(), 'report_outage',
                                                   destination);
    moment timestamptz := clock_timestamp();
BEGIN
    PERFORM outbox._require('worker', worker), outbox._check_size('worker', worker, 255);
    IF reason IS NULL THEN
        DELETE FROM outbox._outage
        WHERE (destination_id, worker) = (reported_id, report_outage.worker);
        RETURN;
    END IF;
    -- A relay with a faulty config for this destination makes no claims. Counting the report as a
    -- poll shows that the relay is still there.
    PERFORM outbox._note_poll(reported_id);
    -- Take "since" from the earliest unexpired report of any worker, so that an outage keeps its
    -- start time when the relay restarts.
    INSERT INTO outbox._outage (since, expires_at, destination_id, worker, reason)
    SELECT least(min(since), moment), moment + interval '15 s', reported_id,
           report_outage.worker, outbox.status_line(outbox._one_line(report_outage.reason))
    FROM outbox._outage WHERE destination_id = reported_id AND expires_at > moment
    ON CONFLICT (destination_id, worker) DO UPDATE
    SET since = excluded.since, expires_at = excluded.expires_at, reason = excluded.reason;
END $$;
COMMENT ON FUNCTION outbox.report_outage IS
    'Says for the next 15 s that a worker finds the destination down. A NULL reason ends that.';
