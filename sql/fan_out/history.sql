-- A new subscriber gets the history and then the live entries, each once and in order per key.
--
-- The naive way is to subscribe and then to backfill. The live copies then arrive before the older
-- ones. Backfilling first loses what is enqueued in between. Locking the writers out would work, but
-- a million entries take too long for that. So:
--
-- 1. subscribe_with_history subscribes, and stops all claims on the subscriber. It also advances the
--    sequence of ids, which leaves a gap. Live copies get ids above that gap.
-- 2. A transaction that was running then may not see the subscription, and makes no copies. So
--    housekeep waits until each has ended, also if it has become a prepared transaction.
-- 3. Such a late writer may have committed behind an entry of the same key that has a live copy.
--    Such an early copy is noted, since it must arrive before the late writer's entry.
-- 4. housekeep copies, batch by batch and by position, each matching entry that the subscriber
--    lacks. These copies get their ids from the gap, and so stand before every live copy. An
--    early copy is moved to the position in the gap that a new copy would have got.
-- 5. Claims go on. They first drop their cursors, which may have passed the gap.

-- Reserves ids for the copies, and returns the first and the last of them.
CREATE FUNCTION outbox._reserve_ids(OUT first_id bigint, OUT last_id bigint)
LANGUAGE plpgsql AS $$
DECLARE
    -- Room for the entries of running transactions, which cannot be counted.
    wanted bigint := (SELECT count(*) FROM outbox._message) + 10000000;
    -- Writers may draw a few ids between our two calls on the sequence.
    margin CONSTANT bigint := 1000000;
BEGIN
    last_id := setval('outbox._message_id_seq', nextval('outbox._message_id_seq') + margin + wanted);
    first_id := last_id - wanted + 1;
END $$;

-- Whether the subscription would have copied this entry. It copies no copies.
CREATE FUNCTION outbox._is_in_history(history outbox._history, entry outbox._message)
RETURNS boolean LANGUAGE sql STABLE AS $$
SELECT entry.destination_id = history.source_id
   AND outbox._matches(entry.topic, history.topic) AND outbox._matches(entry.type, history.type)
   AND NOT EXISTS (SELECT FROM outbox._copy WHERE id = entry.id)
$$;

-- Refuses a subscriber that already has an entry of a key that the history has too.
CREATE FUNCTION outbox._require_new_keys(history outbox._history, destination text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    known text := (
        SELECT own.key
        FROM (SELECT DISTINCT key FROM outbox._message m
              WHERE destination_id = history.destination_id AND key IS NOT NULL
                AND NOT EXISTS (SELECT FROM outbox._state
                                WHERE id = m.id AND status = 'discarded' OFFSET 0)) own
        WHERE EXISTS (SELECT FROM outbox._message m
                      WHERE key = own.key AND (long_key OR NOT long_key)
                        AND outbox._is_in_history(history, m) OFFSET 0)
        LIMIT 1);
BEGIN
    IF known IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'destination "%s" already has entries of the key %s, and their history would arrive '
            'after them; use a new destination, or backfill if that order does no harm',
            destination, to_json(left(known, 80)));
    END IF;
END $$;

CREATE FUNCTION outbox._subscribe_with_history_as(
    caller outbox._caller, destination text, topic text, type text, source text, reason text,
    actor text
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted outbox._subscription;
    history outbox._history;
    reserved record;
BEGIN
    PERFORM outbox._lock_for_writing();
    LOCK outbox._history IN ROW EXCLUSIVE MODE;
    wanted := outbox._subscription_of(
        caller, 'subscribe_with_history', destination, topic, type, coalesce(source, 'default'));
    PERFORM outbox._reserve_destination(destination);
    SELECT * INTO history FROM outbox._history
    WHERE destination_id = wanted.destination_id FOR UPDATE;
    IF (history.source_id, history.topic, history.type)
       = (wanted.source_id, wanted.topic, wanted.type) THEN
        RETURN false;
    ELSIF history.step <> 'done' THEN
        RAISE object_in_use USING MESSAGE = format(
            'destination "%s" is still getting the history of another subscription', destination);
    END IF;
    history := ROW(wanted.destination_id, 'begun', wanted.source_id, wanted.topic, wanted.type,
                   '{}', 0, 0, 0, 0, NULL, NULL, '{}', '{}');
    PERFORM outbox._require_new_keys(history, destination);
    reserved := outbox._reserve_ids();
    history.first_id := reserved.first_id;
    history.last_id := reserved.last_id;
    DELETE FROM outbox._history WHERE destination_id = history.destination_id;
    INSERT INTO outbox._history SELECT history.*;
    PERFORM outbox._change_subscription(caller, 'subscribe', destination, topic, type, source,
                                        reason, actor),
            outbox._write_audit('history', reason, actor, ARRAY[NULL::bigint], destination);
    RETURN true;
END $$;

CREATE FUNCTION outbox.subscribe_with_history(
    destination text,
    topic text DEFAULT NULL,
    type text DEFAULT NULL,
    source text DEFAULT 'default',
    reason text DEFAULT NULL,
    actor text DEFAULT NULL
) RETURNS boolean
LANGUAGE sql AS $$
SELECT outbox._subscribe_with_history_as(current_user, destination, topic, type, source, reason,
                                         actor)
$$;
COMMENT ON FUNCTION outbox.subscribe_with_history IS
    'Like subscribe, but housekeep first copies the retained entries. False if that was asked '
    'before.';
