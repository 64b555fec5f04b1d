CREATE FUNCTION outbox.postpone(lease_id uuid, id bigint, reason text, delay interval DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held outbox._lease := outbox._lock_lease(lease_id);
    state outbox._state := outbox._setback(held, id, reason, counts => false);
    waited interval := clock_timestamp() - state.first_postponed_at;
BEGIN
    PERFORM outbox._check_range('delay', delay, '0', '100 years');
    IF state.id IS NULL THEN
        RETURN NULL;
    ELSIF waited > (SELECT d.wait_at_most FROM outbox._settings d WHERE d.id = held.destination_id) THEN
        RETURN outbox._give_up(held, id, 'waited', format('waited %s; the last answer: %s',
            to_char(make_interval(secs => extract(epoch FROM waited)), 'FMHH24 "h" FMMI "min" FMSS "s"'), reason));
    END IF;
    UPDATE outbox._state s
    SET postponements = s.postponements + 1, first_postponed_at = coalesce(s.first_postponed_at, clock_timestamp())
    WHERE s.id = state.id;
    RETURN outbox._retry_later(held, id, delay, state.postponements + 1);
END $$;
COMMENT ON FUNCTION outbox.postpone IS 'The destination said "not yet": costs no attempt, until wait_at_most has passed.';
