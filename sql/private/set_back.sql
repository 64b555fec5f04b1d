-- What fail, postpone and block share. Returns the new status, or NULL if the lease lacks the
-- entry.
CREATE FUNCTION outbox._set_back(
    lease_id uuid, id bigint, outcome text, reason text, delay interval
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    held outbox._lease := outbox._lock_keys_and_lease(lease_id, ARRAY[id], may_block => true);
    lane bigint := held.lanes[array_position(held.ids, id)];
    fate text;
BEGIN
    PERFORM outbox._require('id', id), outbox._require('reason', reason),
            outbox._check_interval('delay', delay, '0', '100 years');
    IF lane IS NULL THEN
        RETURN NULL;
    END IF;
    fate := outbox._record_setback(held.destination_id, id, lane, outcome, reason, delay, true);
    IF fate = 'pass' THEN
        PERFORM outbox._leave(held, ARRAY[id]);
    ELSE
        PERFORM outbox._hand_back(held, ARRAY[id]);
    END IF;
    RETURN (SELECT status FROM outbox._state s WHERE s.id = _set_back.id);
END $$;
