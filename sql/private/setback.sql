CREATE FUNCTION outbox._setback(held outbox._lease, entry_id bigint, reason text, counts boolean)
RETURNS outbox._state LANGUAGE plpgsql AS $$
DECLARE
    place int := array_position(held.ids, entry_id);
    state outbox._state;
BEGIN
    PERFORM outbox._require('id', entry_id), outbox._require('reason', reason);
    IF place IS NOT NULL THEN
        INSERT INTO outbox._state AS s (id, lane, destination_id, attempts, last_failure)
        VALUES (entry_id, held.lanes[place], held.destination_id, counts::int, outbox._one_line(reason))
        ON CONFLICT (id) DO UPDATE
        SET attempts = s.attempts + excluded.attempts, expiries = 0, last_failure = excluded.last_failure
        RETURNING * INTO state;
    END IF;
    RETURN state;
END $$;
COMMENT ON FUNCTION outbox._setback IS 'Private. Records a worker''s bad news; all NULL if the entry is not in the lease.';

CREATE FUNCTION outbox._retry_later(held outbox._lease, entry_id bigint, delay interval, tries int)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    -- The jitter only shortens, so that retry_delay_max is a true cap.
    UPDATE outbox._state s SET next_attempt_at = outbox._from_now(coalesce(delay, make_interval(secs =>
        least(extract(epoch FROM d.retry_delay) * 2 ^ least(tries - 1, 60), extract(epoch FROM d.retry_delay_max))
        * (1 - 0.15 * random()))))
    FROM outbox._settings d WHERE s.id = entry_id AND d.id = held.destination_id;
    PERFORM outbox._hand_back(held, ARRAY[entry_id]);
    RETURN 'open';
END $$;
COMMENT ON FUNCTION outbox._retry_later IS 'Private. Parks an entry for the given delay, or else with back-off.';

CREATE FUNCTION outbox._free_keys(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM outbox._held_key WHERE entry_id = ANY (entry_ids);
    DELETE FROM outbox._held_sequence WHERE entry_id = ANY (entry_ids);
END $$;
COMMENT ON FUNCTION outbox._free_keys IS 'Private. Frees the idempotency keys and sequence numbers of entries.';

CREATE FUNCTION outbox._mark_blocked(entry_id bigint, cause text, reason text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    holding boolean;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(destination_id))
    FROM outbox._state WHERE id = entry_id;
    UPDATE outbox._state s
    SET status = 'blocked', blocked_at = clock_timestamp(), blocked_cause = cause, next_attempt_at = NULL,
        last_failure = outbox._one_line(reason), unreported = true, holds = d.on_blocked = 'hold' AND s.lane >= 0
    FROM outbox._settings d WHERE s.id = entry_id AND d.id = s.destination_id
    RETURNING s.holds INTO holding;
    PERFORM outbox._free_keys(ARRAY[entry_id]);
    RETURN holding;
END $$;
COMMENT ON FUNCTION outbox._mark_blocked IS 'Private. Returns whether the entry must be parked to hold its key.';

CREATE FUNCTION outbox._give_up(held outbox._lease, entry_id bigint, cause text, reason text)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._mark_blocked(entry_id, cause, reason) THEN
        PERFORM outbox._hand_back(held, ARRAY[entry_id]);
    ELSE
        PERFORM outbox._leave(held, ARRAY[entry_id]);
    END IF;
    RETURN 'blocked';
END $$;
COMMENT ON FUNCTION outbox._give_up IS 'Private. Blocks a leased entry.';
