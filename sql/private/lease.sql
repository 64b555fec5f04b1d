CREATE FUNCTION outbox._lock_lease(wanted uuid) RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    held outbox._lease;
BEGIN
    PERFORM outbox._require_read_committed(), outbox._require('lease_id', wanted);
    SELECT * INTO held FROM outbox._lease WHERE lease_id = wanted FOR UPDATE;
    RETURN held;
END $$;
COMMENT ON FUNCTION outbox._lock_lease IS 'Private. The lease, locked; all NULL if it is settled or taken over.';

CREATE FUNCTION outbox._leave(held outbox._lease, leaving bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(leaving) = cardinality(held.ids) THEN
        DELETE FROM outbox._lease WHERE lease_id = held.lease_id;
    ELSE
        UPDATE outbox._lease SET (ids, lanes) = (
            SELECT array_agg(id ORDER BY id), array_agg(lane ORDER BY id)
            FROM unnest(held.ids, held.lanes) AS entry (id, lane) WHERE id NOT IN (SELECT unnest(leaving)))
        WHERE lease_id = held.lease_id;
    END IF;
    PERFORM outbox._wake(held.destination_id);
END $$;
COMMENT ON FUNCTION outbox._leave IS 'Private. Removes some of its own entries, each named once, from a locked lease.';

CREATE FUNCTION outbox._hand_back(held outbox._lease, named bigint[]) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    leaving record;
BEGIN
    SELECT array_agg(id) AS ids, array_agg(lane) AS lanes INTO leaving
    FROM (SELECT id, lane, bool_or(id IN (SELECT unnest(named))) OVER (PARTITION BY lane ORDER BY id) AS leaves
          FROM unnest(held.ids, held.lanes) AS entry (id, lane)) entry
    WHERE leaves;
    IF leaving.ids IS NULL THEN
        RETURN 0;
    END IF;
    PERFORM outbox._leave(held, leaving.ids);
    PERFORM outbox._park(held.destination_id, leaving.lanes, leaving.ids);
    RETURN cardinality(leaving.ids);
END $$;
COMMENT ON FUNCTION outbox._hand_back IS 'Private. Parks the named entries and the later ones of their keys.';

CREATE FUNCTION outbox._expire(wanted uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held outbox._lease;
    reason text;
BEGIN
    SELECT * INTO held FROM outbox._lease
    WHERE lease_id = wanted AND expires_at <= clock_timestamp() FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    reason := outbox._one_line(format('the lease expired with no answer from %s', coalesce(held.worker, 'its worker')));
    -- Only an entry that was alone can be blamed.
    INSERT INTO outbox._state AS s (id, lane, destination_id, expiries, attempts, last_failure)
    SELECT id, lane, held.destination_id, 1, held.alone::int, reason FROM unnest(held.ids, held.lanes) AS entry (id, lane)
    ON CONFLICT (id) DO UPDATE
    SET expiries = s.expiries + 1, attempts = s.attempts + excluded.attempts, last_failure = reason;

    IF held.alone AND (SELECT s.attempts >= d.block_after_attempts
                       FROM outbox._state s JOIN outbox._settings d ON d.id = s.destination_id
                       WHERE s.id = held.ids[1]) THEN
        PERFORM outbox._give_up(held, held.ids[1], 'attempts', reason);
    ELSE
        PERFORM outbox._hand_back(held, held.ids);
    END IF;
END $$;
COMMENT ON FUNCTION outbox._expire IS 'Private. Called by claim to take over a lease that has run out.';
