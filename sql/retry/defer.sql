-- Records that entries return to the queue without using up an attempt. The caller hands them back.
-- Having a row in _state also means that an entry no longer counts as untried.
CREATE FUNCTION outbox._record_deferral(
    lease outbox._lease, named bigint[], reason text, delay interval
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    line text := outbox._one_line(reason);
    due timestamptz := CASE WHEN line IS NOT NULL OR outbox._duration(delay) > '0'
                            THEN outbox._from_now(delay) END;
BEGIN
    INSERT INTO outbox._state AS s (id, lane, destination_id, next_attempt_at, last_failure)
    SELECT id, lane, lease.destination_id, due, line
    FROM unnest(lease.ids, lease.lanes) AS entry (id, lane) WHERE id IN (SELECT unnest(named))
    ON CONFLICT (id) DO UPDATE
    SET next_attempt_at = coalesce(due, s.next_attempt_at), scheduled_at = excluded.scheduled_at,
        last_failure = coalesce(line, s.last_failure);
END $$;

CREATE FUNCTION outbox.defer(
    lease_id uuid, delay interval, ids bigint[] DEFAULT NULL, reason text DEFAULT NULL
) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease outbox._lease := outbox._lock_keys_and_lease(lease_id, ids, may_block => false);
    named bigint[] := coalesce(ids, lease.ids);
BEGIN
    PERFORM outbox._require('delay', delay),
            outbox._check_interval('delay', delay, '0', '100 years');
    PERFORM outbox._record_deferral(lease, named, reason, delay);
    RETURN outbox._hand_back(lease, named);
END $$;
COMMENT ON FUNCTION outbox.defer IS
    'Like release, but the entries are not offered again until the delay has passed.';

CREATE FUNCTION outbox.release(lease_id uuid, ids bigint[] DEFAULT NULL, reason text DEFAULT NULL)
RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox.defer(lease_id, '0', ids, reason);
END $$;
COMMENT ON FUNCTION outbox.release IS
    'Hands entries back at no cost, with the later ones of their keys. Returns how many left the '
    'lease.';
