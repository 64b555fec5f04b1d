-- Sets the next attempt: after the delay, or with back-off.
CREATE FUNCTION outbox._retry_later(entry_id bigint, delay interval, tries int)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- The jitter only shortens, so that retry_delay_max is a true cap.
    UPDATE outbox._state s
    SET next_attempt_at = outbox._from_now(coalesce(delay, make_interval(secs =>
        least(extract(epoch FROM d.retry_delay) * 2 ^ least(tries - 1, 60),
              extract(epoch FROM d.retry_delay_max))
        * (1 - 0.15 * random())))),
        scheduled_at = clock_timestamp()
    FROM outbox._settings d WHERE s.id = entry_id AND d.id = s.destination_id;
END $$;
