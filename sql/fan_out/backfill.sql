-- Whether the destination already has this entry, the entry's first original, or any copy of that
-- original. Discarded entries do not count.
CREATE FUNCTION outbox._is_known_to(for_destination int, entry_id bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint := coalesce((SELECT min(original_id) FROM (
        SELECT original_id FROM outbox._copy WHERE id = entry_id OFFSET 0) ancestor), entry_id);
BEGIN
    RETURN EXISTS (
        SELECT FROM outbox._message m
        WHERE id = ANY (first_id || ARRAY(SELECT id FROM outbox._copy WHERE original_id = first_id))
          AND destination_id = for_destination
          AND NOT EXISTS (SELECT FROM outbox._state WHERE id = m.id AND status = 'discarded'));
END $$;

-- Returns each of these entries that exists, with the reason why the destination must not get a
-- copy of it, or NULL if it may.
CREATE FUNCTION outbox._copy_obstacles(for_destination int, entry_ids bigint[])
RETURNS TABLE (id bigint, obstacle text) LANGUAGE sql AS $$
SELECT id, CASE
    WHEN erased THEN 'erased'
    WHEN status = 'discarded' THEN 'discarded'
    WHEN outbox._is_known_to(for_destination, id) THEN 'already_there'
    -- The application has enqueued the operation again, and that entry is the one to copy.
    WHEN status = 'blocked' AND (SELECT twin_id FROM outbox.blocked WHERE id = e.id) IS NOT NULL
    THEN 'has_twin' END
FROM outbox.entries e WHERE id = ANY (entry_ids)
$$;

-- The part of backfill and backfill_any that runs as the owner.
CREATE FUNCTION outbox._backfill_as(
    caller outbox._caller, ids bigint[], destination text, reason text, actor text, takes_any boolean
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    used name := CASE WHEN takes_any THEN 'backfill_any' ELSE 'backfill' END;
    subscriber int;
    own bigint[];
    original outbox._message;
    obstacle text;
    outcomes text[];
    copied bigint[] := '{}';
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    subscriber := outbox._managed_destination(caller, used, _backfill_as.destination);
    own := outbox._allowed_ids(caller, used, ids);
    -- Backfills of one destination take turns, so that each sees the copies made by the previous
    -- one.
    PERFORM pg_advisory_xact_lock('outbox._copy'::regclass::oid::int, subscriber),
            outbox._reserve_destination(_backfill_as.destination);
    PERFORM outbox._destination_id(_backfill_as.destination);
    -- Without a subscription there is nothing to go by but the caller's choice.
    takes_any := takes_any
        OR NOT EXISTS (SELECT FROM outbox._subscription WHERE destination_id = subscriber);
    -- The rows are locked by id, as erase locks them, so that the two cannot deadlock.
    PERFORM FROM outbox._message WHERE id = ANY (own) ORDER BY id FOR SHARE;
    -- By position, so that each key's entries keep their order.
    own := ARRAY(SELECT id FROM outbox._message WHERE id = ANY (own)
                 ORDER BY outbox._position_of(id));
    FOR turn IN 1..cardinality(own) LOOP
        SELECT * INTO original FROM outbox._message WHERE id = own[turn];
        obstacle := (SELECT o.obstacle FROM outbox._copy_obstacles(subscriber, own[turn:turn]) o);
        IF obstacle IS NULL AND NOT takes_any
           AND (subscriber <> ALL (outbox._subscribers(original.destination_id, original.topic,
                                                       original.type))
                OR EXISTS (SELECT FROM outbox._copy WHERE id = original.id AND cause <> 'replay'))
        THEN
            obstacle := 'not_subscribed';
        END IF;
        outcomes[turn] := coalesce(obstacle, 'backfilled');
        CONTINUE WHEN obstacle IS NOT NULL;
        original.created_at := clock_timestamp();
        PERFORM outbox._copy_for_subscriber(original, subscriber, 'backfill');
        copied := copied || original.id;
    END LOOP;
    PERFORM outbox._write_audit('backfill', reason, actor, copied, _backfill_as.destination);
    RETURN QUERY
    SELECT id, coalesce(outcome, 'not_found')
    FROM outbox._each(ids) LEFT JOIN unnest(own, outcomes) AS found (id, outcome) USING (id)
    ORDER BY place;
END $$;

CREATE FUNCTION outbox.backfill(
    ids bigint[], destination text, reason text, actor text DEFAULT NULL
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._backfill_as(current_user, ids, destination, reason, actor, false)
$$;
COMMENT ON FUNCTION outbox.backfill IS
    'Copies entries that a destination subscribes to, and lacks, to the end of its queue.';

CREATE FUNCTION outbox.backfill_any(
    ids bigint[], destination text, reason text, actor text DEFAULT NULL
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._backfill_as(current_user, ids, destination, reason, actor, true)
$$;
COMMENT ON FUNCTION outbox.backfill_any IS
    'Like backfill, also for entries that no subscription of the destination matches.';
