-- Order by commit, from end to end.
--
-- The naive order is that of the ids. But an id is drawn at the enqueue, and an ORM updates its row
-- only afterwards, when it flushes:
--
--     T1 enqueues "paid", and gets id 1
--     T2 enqueues "cancelled", and gets id 2
--     T2 updates the row, and commits
--     T1 updates the row, and commits
--
-- The row says "paid". In the order of the ids, the consumer would end on "cancelled".
--
-- A lock on the key would prevent that, but would make writers wait for each other and deadlock. No
-- lock of ours is needed. A transaction that is committing has all of its row locks, so every
-- earlier writer of those rows has committed by then.
--
-- 1. The queue is ordered by position. An entry's position is its id, unless it was moved.
-- 2. As a transaction commits or prepares, it looks for a committed entry that has the destination
--    and key of one of its own entries, and a higher position. Such an entry has overtaken its own.
-- 3. Usually there is none, and nothing is written. Otherwise the transaction moves its entries to
--    the end of the queue, in their order. It draws each a new position from the sequence of the
--    ids, and records that in _moved. In the example, entry 1 gets position 3.
-- 4. Moving an entry needlessly does no harm. So a transaction does not look if that would take
--    long, or if its snapshot hides the latest commits. It just moves its entries.
--
-- An entry keeps its id, and no entry ever gets a position as its id. The tables _ready, _lane and
-- _parked store positions, although their columns are called id, first_id and ids. Every other
-- table stores ids.
--
-- Shared by both engines:
--   Positions             this file, and moved.table.sql
--   Whose an entry is     own_entries.sql
--   Adopted tables        adopted_rows.sql
--   Histories             sql/fan_out/history.sql, the only case of a move to a lower position
-- The SQL engine:         sql/engine/plpgsql/enqueue/commit.sql, a deferred trigger
-- The native engine:      outbox_ext/src/commit.rs, a callback before the commit

-- Whether an entry is delivered in order with the other entries of its key. An entry without a key,
-- or with a not_before, is unordered.
CREATE FUNCTION outbox._is_ordered(key text, not_before timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
SELECT key IS NOT NULL AND not_before IS NULL
$$;

CREATE FUNCTION outbox._position_of(entry_id bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT position FROM outbox._moved WHERE id = entry_id), entry_id);
END $$;

-- The id of the entry that has this position.
CREATE FUNCTION outbox._entry_at(wanted bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT id FROM outbox._moved WHERE position = wanted), wanted);
END $$;

CREATE FUNCTION outbox._positions_of(entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT coalesce((SELECT position FROM outbox._moved WHERE id = entry_id), entry_id)
                 FROM unnest(entry_ids) AS entry_id);
END $$;

-- Moves an entry that its own transaction has parked, by a claim or an action, to a position that
-- the engine has just drawn. Does nothing if the entry is not parked, or has been moved already. It
-- waits for nobody, since whoever has parked an entry has the lock on its lane.
CREATE FUNCTION outbox._move_parked(for_destination int, entry_id bigint, new_position bigint)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lanes bigint[];
BEGIN
    -- These usual cases must not cost a search of the lane, which may be long.
    IF EXISTS (SELECT FROM outbox._moved WHERE id = entry_id)
       OR EXISTS (SELECT FROM outbox._state
                  WHERE id = entry_id AND status <> 'open' AND NOT holds) THEN
        RETURN;
    END IF;
    lanes := ARRAY(SELECT outbox._lane_of(id, key, not_before) FROM outbox._message
                   WHERE id = entry_id);
    IF EXISTS (SELECT FROM outbox._parked
               WHERE (destination_id, lane) = (for_destination, lanes[1]) AND first_id <= entry_id
                 AND entry_id = ANY (ids)) THEN
        PERFORM outbox._unpark(for_destination, lanes, ARRAY[entry_id]);
        INSERT INTO outbox._moved VALUES (entry_id, new_position);
        PERFORM outbox._park(for_destination, lanes, ARRAY[entry_id]);
    END IF;
END $$;
