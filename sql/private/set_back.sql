-- What fail, postpone and block share. Returns the new status, or NULL if the lease lacks the
-- entry.
CREATE FUNCTION outbox._nack(
    lease_id uuid, id bigint, outcome text, reason text, delay interval
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease := outbox._lock_keys_and_lease(lease_id, ARRAY[id], may_block => true);
    lane bigint := lease.lanes[array_position(lease.ids, id)];
    fate text;
BEGIN
    PERFORM outbox._require('id', id), outbox._require('reason', reason),
            outbox._check_interval('delay', delay, '0', '100 years');
    IF lane IS NULL THEN
        RETURN NULL;
    END IF;
    fate := outbox._record_nack(lease.destination_id, id, lane, outcome, reason, delay, true);
    IF fate = 'pass' THEN
        PERFORM outbox._remove_from_lease(lease, ARRAY[id]);
    ELSE
        PERFORM outbox._hand_back(lease, ARRAY[id]);
    END IF;
    RETURN (SELECT status FROM outbox._state s WHERE s.id = _nack.id);
END $$;
