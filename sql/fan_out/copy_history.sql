-- Steps 2 to 5 of history.sql, which housekeep takes.

-- The entries of the history whose positions are in a range, which excludes its start.
CREATE FUNCTION outbox._history_between(history outbox._history, after bigint, last bigint)
RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT id FROM (
            SELECT id, id AS position FROM outbox._message m
            WHERE id > after AND id <= last AND outbox._is_in_history(history, m)
              AND NOT EXISTS (SELECT FROM outbox._moved WHERE id = m.id OFFSET 0)
            UNION ALL
            SELECT id, position FROM outbox._moved moved
            WHERE position > after AND position <= last
              AND (SELECT outbox._is_in_history(history, m) FROM outbox._message m
                   WHERE id = moved.id)) entry
        ORDER BY position);
END $$;

-- The live copy that the subscriber has of an entry, in any status, or NULL.
CREATE FUNCTION outbox._live_copy_of(history outbox._history, original bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT min(id) FROM (SELECT id FROM outbox._copy WHERE original_id = original OFFSET 0) c
            WHERE id > history.last_id AND history.destination_id
                  = (SELECT destination_id FROM outbox._message WHERE id = c.id));
END $$;

-- Stores and queues copies of these entries, in their order, under the next reserved ids. A NULL
-- leaves its id unused. It does for many entries what _copy_for_subscriber does for one, at a fifth
-- of the cost.
CREATE FUNCTION outbox._store_history(history outbox._history, originals bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    settings record;
    before bigint := history.first_id + history.copied - 1;
    last bigint := before + cardinality(originals);
    scheduled bigint[];
    earlier int8multirange :=
        coalesce(nullif(current_setting('outbox.history_copies', true), ''), '{}');
BEGIN
    SELECT * INTO settings FROM outbox._settings WHERE id = history.destination_id;
    IF last > history.last_id THEN
        RAISE program_limit_exceeded USING MESSAGE = format(
            'the history of destination "%s" has outgrown its reserved ids; unsubscribe it',
            settings.name);
    END IF;
    -- The SQL engine's _order_at_commit must not move these, even if the history is gone by then.
    PERFORM set_config('outbox.history_copies',
                       (earlier + multirange(int8range(before, last, '(]')))::text, true);
    WITH original AS MATERIALIZED (
        SELECT m.*, before + place AS copy_id,
               outbox._expiry(settings.ttl, m.not_before, m.body IS NULL) AS copy_expires_at
        FROM unnest(originals) WITH ORDINALITY AS entry (id, place),
        LATERAL (SELECT * FROM outbox._message WHERE id = entry.id OFFSET 0) m),
    stored AS (
        INSERT INTO outbox._message (
            id, created_at, not_before, sequence_no, destination_id, message_id, long_key, erased,
            topic, key, type, idempotency_key, content_type, headers, body, expires_at)
        SELECT copy_id, clock_timestamp(), not_before, sequence_no, history.destination_id,
               message_id, long_key, erased, topic, key, type, idempotency_key, content_type,
               headers, body, copy_expires_at
        FROM original),
    linked AS (INSERT INTO outbox._copy SELECT copy_id, id, 'backfill' FROM original),
    keyed AS (
        INSERT INTO outbox._keyed_copy (digest, id)
        SELECT outbox._digest(destination_id::text, idempotency_key), copy_id FROM original
        WHERE idempotency_key IS NOT NULL),
    expiring AS (
        INSERT INTO outbox._expiring
        SELECT copy_expires_at, copy_id, history.destination_id FROM original
        WHERE copy_expires_at IS NOT NULL),
    queued AS (
        INSERT INTO outbox._ready (id, lane, destination_id, expires_at)
        SELECT copy_id, outbox._lane_of(copy_id, key, not_before), history.destination_id,
               copy_expires_at
        FROM original WHERE (not_before > statement_timestamp()) IS NOT TRUE)
    SELECT array_agg(copy_id) INTO scheduled FROM original WHERE not_before > statement_timestamp();
    PERFORM outbox._add_states(scheduled), outbox._make_due(scheduled) WHERE scheduled IS NOT NULL;
    PERFORM outbox._refuse_large_copy(m, settings.max_payload_bytes) FROM outbox._message m
    WHERE id > before AND id <= last AND octet_length(body) > settings.max_payload_bytes;
END $$;

-- The first "most" positions in a range, which excludes its start, and the size of each one's
-- payload. A moved entry counts at its id too.
CREATE FUNCTION outbox._next_positions(after bigint, last bigint, most int)
RETURNS TABLE ("position" bigint, size int) LANGUAGE sql STABLE AS $$
(SELECT id, coalesce(octet_length(body), 0) FROM outbox._message
 WHERE id > after AND id <= last ORDER BY id LIMIT most)
UNION ALL
(SELECT position, (SELECT coalesce(octet_length(body), 0) FROM outbox._message WHERE id = moved.id)
 FROM outbox._moved moved WHERE position > after AND position <= last ORDER BY position LIMIT most)
ORDER BY 1 LIMIT most
$$;

-- Step 4, for the next "most" entries of all destinations. Returns the history as it then stands,
-- and how many entries it has looked at.
CREATE FUNCTION outbox._copy_batch(INOUT history outbox._history, most int, OUT seen int)
LANGUAGE plpgsql AS $$
DECLARE
    most_bytes CONSTANT int := 64 << 20;
    -- The gap has only the copies themselves, so a batch stops before it and the next one after it.
    bound bigint := CASE WHEN history.after_position < history.last_id THEN history.first_id - 1
                         ELSE history.last_position END;
    last bigint;
    originals bigint[];
    copyable bigint[];
    early bigint[];
BEGIN
    SELECT count(*), max(position) INTO seen, last
    FROM (SELECT position, coalesce(sum(size) OVER (ORDER BY position) - size, 0) AS bytes_before
          FROM outbox._next_positions(history.after_position, bound, most)) sized
    WHERE bytes_before < most_bytes;
    last := coalesce(last, bound);
    originals := outbox._history_between(history, history.after_position, last);
    -- The lock makes a purge wait, so that it then finds the copies. It also keeps a cancel away.
    PERFORM FROM outbox._message WHERE id = ANY (originals) FOR SHARE NOWAIT;
    copyable := ARRAY(SELECT id FROM outbox._copy_obstacles(history.destination_id, originals)
                      WHERE obstacle IS NULL);
    -- Each of the next ids goes to an entry without a live copy, or to an early copy. A live copy
    -- that was cancelled or discarded meanwhile must not be made again.
    SELECT coalesce(array_agg(CASE WHEN copy_id IS NULL THEN id END ORDER BY place), '{}'),
           array_agg(copy_id ORDER BY place)
    INTO originals, early
    FROM (SELECT id, place,
                 -- Most entries have no copy at all, and the look-up is cheaper than the call.
                 (SELECT outbox._live_copy_of(history, entry.id) FROM outbox._copy
                  WHERE original_id = entry.id LIMIT 1) AS copy_id
          FROM unnest(originals) WITH ORDINALITY AS entry (id, place) OFFSET 0) entry
    WHERE CASE WHEN copy_id IS NULL THEN id IN (SELECT unnest(copyable))
               ELSE copy_id IN (SELECT unnest(history.early_copies)) END;
    PERFORM outbox._store_history(history, originals);
    PERFORM outbox._move_into_gap(history.destination_id, array_agg(copy_id),
                                  array_agg(history.first_id + history.copied - 1 + place))
    FROM unnest(early) WITH ORDINALITY AS copy (copy_id, place)
    WHERE copy_id IS NOT NULL HAVING count(*) > 0;
    history.copied := history.copied + cardinality(originals);
    history.after_position := CASE last WHEN history.first_id - 1 THEN history.last_id ELSE last END;
END $$;

-- Takes one history as far as it can go without waiting, or until it has looked at "most" entries.
-- Returns how many it has looked at.
CREATE FUNCTION outbox._advance_history(history outbox._history, most int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    batch record;
    seen int;
BEGIN
    -- Our own transaction is awaited too, since it may be a late writer. Noting it counts as work,
    -- so that the caller comes back soon.
    seen := (history.step = 'begun')::int;
    WHILE history.step IN ('begun', 'transactions', 'prepared') LOOP
        history.awaited := ARRAY(SELECT name FROM outbox._running WHERE name = ANY (history.awaited));
        EXIT WHEN history.awaited <> '{}';
        IF history.step = 'prepared' THEN
            history.step := 'copying';
            history.last_position := pg_sequence_last_value('outbox._message_id_seq');
            history.search_up_to := history.last_position;
        ELSE
            history.step := CASE history.step WHEN 'begun' THEN 'transactions' ELSE 'prepared' END;
            history.awaited := ARRAY(SELECT name FROM outbox._running
                                     WHERE is_prepared = (history.step = 'prepared'));
        END IF;
    END LOOP;
    IF history.after_position >= history.last_position THEN
        history.step := 'done';
        seen := 1;
        PERFORM outbox._invalidate_caches(), outbox._wake(history.destination_id);
    ELSIF history.search_up_to > history.last_id THEN
        batch := outbox._search_batch(history, most);
        history := batch.history;
        seen := batch.seen;
    -- A backfill to the same destination takes this lock too.
    ELSIF history.step = 'copying'
       AND pg_try_advisory_xact_lock('outbox._copy'::regclass::oid::int, history.destination_id) THEN
        LOOP
            batch := outbox._copy_batch(history, most - seen);
            history := batch.history;
            seen := seen + batch.seen;
            EXIT WHEN history.after_position >= history.last_position OR batch.seen > 0;
        END LOOP;
        seen := greatest(seen, 1);
    END IF;
    UPDATE outbox._history
    SET (step, awaited, copied, after_position, last_position, search_up_to, late_keys,
         early_copies)
        = (history.step, history.awaited, history.copied, history.after_position,
           history.last_position, history.search_up_to, history.late_keys, history.early_copies)
    WHERE destination_id = history.destination_id;
    RETURN seen;
EXCEPTION WHEN lock_not_available THEN
    RETURN 0;
END $$;

-- The part of housekeep for histories. Returns how many entries it has looked at.
CREATE FUNCTION outbox._advance_histories(most int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    history outbox._history;
    seen int := 0;
BEGIN
    FOR history IN
        SELECT * FROM outbox._history
        -- The transactions to wait for are those that run when the subscription has committed.
        -- The last step waits for the copies' commit. A claim that sees it thus sees every copy.
        WHERE step <> 'done'
          AND ((step = 'begun' OR after_position >= last_position) AND outbox._is_own(xmin))
              IS NOT TRUE
        FOR UPDATE SKIP LOCKED
    LOOP
        EXIT WHEN seen = most;
        seen := seen + outbox._advance_history(history, most - seen);
    END LOOP;
    RETURN seen;
END $$;

-- Whether claims on the destination must wait.
CREATE FUNCTION outbox._awaits_history(for_destination int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM outbox._history
                   WHERE destination_id = for_destination AND step <> 'done');
END $$;
