CREATE FUNCTION outbox.defer(lease_id uuid, delay interval, ids bigint[] DEFAULT NULL, reason text DEFAULT NULL) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held outbox._lease := outbox._lock_lease(lease_id);
    named bigint[] := coalesce(ids, held.ids);
    line text := outbox._one_line(reason);
    due timestamptz;
BEGIN
    PERFORM outbox._require('delay', delay), outbox._check_range('delay', delay, '0', '100 years');
    due := CASE WHEN line IS NOT NULL OR delay > '0' THEN outbox._from_now(delay) END;
    -- Even with nothing to say: the row marks the entry as tried.
    INSERT INTO outbox._state AS s (id, lane, destination_id, next_attempt_at, last_failure)
    SELECT id, lane, held.destination_id, due, line FROM unnest(held.ids, held.lanes) AS entry (id, lane)
    WHERE id IN (SELECT unnest(named))
    ON CONFLICT (id) DO UPDATE
    SET next_attempt_at = coalesce(due, s.next_attempt_at), last_failure = coalesce(line, s.last_failure);
    RETURN outbox._hand_back(held, named);
END $$;
COMMENT ON FUNCTION outbox.defer IS 'Like release, but the entries are not offered again until the delay has passed.';

CREATE FUNCTION outbox.release(lease_id uuid, ids bigint[] DEFAULT NULL, reason text DEFAULT NULL) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN outbox.defer(lease_id, '0', ids, reason);
END $$;
COMMENT ON FUNCTION outbox.release IS
    'Hands entries back at no cost, with the later ones of their keys. Returns how many left the lease.';
