-- The SQL engine's part of order by commit, which sql/order/positions.sql explains.

-- Whether another transaction may have committed an entry that has the destination and key of an
-- entry of this transaction, and a position above from_id. It needs READ COMMITTED.
CREATE FUNCTION outbox._is_overtaken(from_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    -- Limits the search of a long transaction.
    most CONSTANT int := 1000;
    others text[];
BEGIN
    others := ARRAY(
        SELECT destination_id || ' ' || key FROM outbox._message
        WHERE id > from_id AND NOT outbox._is_own_entry(id, xmin)
        UNION ALL
        SELECT (SELECT destination_id || ' ' || key FROM outbox._message WHERE id = moved.id)
        FROM outbox._moved moved WHERE position > from_id AND NOT outbox._is_own(xmin)
        LIMIT most);
    IF cardinality(others) IN (0, most) THEN
        RETURN cardinality(others) = most;
    END IF;
    RETURN EXISTS (
        SELECT FROM outbox._message
        WHERE id >= from_id AND (destination_id || ' ' || key IN (SELECT unnest(others))) IS TRUE
          AND outbox._is_own(xmin));
END $$;

-- Whether this entry of the transaction has to move to the end of the queue.
--
-- The answer is worked out once for all entries, and kept in a setting. That holds either the id up
-- to which the entries stay in place, or 0 if they move.
CREATE FUNCTION outbox._must_move(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    in_place_up_to bigint := nullif(current_setting('outbox.in_place_up_to', true), '');
BEGIN
    IF (in_place_up_to = 0 OR entry_id <= in_place_up_to) IS NOT TRUE THEN
        -- Above READ COMMITTED, the snapshot hides the commits that matter.
        in_place_up_to := CASE
            WHEN current_setting('transaction_isolation') <> 'read committed' THEN 0
            WHEN outbox._is_overtaken(entry_id) THEN 0
            ELSE pg_sequence_last_value('outbox._message_id_seq') END;
        PERFORM set_config('outbox.in_place_up_to', in_place_up_to::text, true);
    END IF;
    RETURN in_place_up_to = 0;
END $$;

-- The deferred trigger on _ready. It runs for each new row of the transaction, by id.
--
-- PL/pgSQL sets up each expression anew in every transaction, so the cheapest questions come first.
-- Each of those can only find that the entry stays in place. _must_move decides about the rest.
CREATE FUNCTION outbox._order_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
-- A plan that was made for an empty table would otherwise read and sort all later entries.
SET enable_bitmapscan = off AS $$
DECLARE
    keys text[];
BEGIN
    IF NEW.id = pg_sequence_last_value('outbox._message_id_seq') OR NEW.lane < 0 THEN
        RETURN NULL;
    -- The next two queries are for the usual transaction. It has copied no history, and _must_move
    -- has not answered for it yet.
    ELSIF current_setting('transaction_isolation') = 'read committed'
          AND concat(current_setting('outbox.history_copies', true),
                     current_setting('outbox.in_place_up_to', true)) = '' THEN
        -- Under load, later ids have often been drawn, but their entries have not committed yet.
        -- Asking only that first raises the commit rate by 1 to 3%.
        PERFORM FROM outbox._message WHERE id > NEW.id
        UNION ALL SELECT FROM outbox._moved WHERE position > NEW.id LIMIT 1;
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
        -- Otherwise a few have usually committed, but none with this key. The first of these keys
        -- is the entry's own.
        SELECT ARRAY(SELECT key FROM outbox._message WHERE id >= NEW.id ORDER BY id LIMIT 100)
        INTO keys WHERE NOT EXISTS (SELECT FROM outbox._moved WHERE position > NEW.id);
        IF cardinality(keys) < 100 AND array_position(keys, keys[1], 2) IS NULL THEN
            RETURN NULL;
        END IF;
    END IF;

    -- A history's copy has its final position. So has an entry that _must_move has let stay, unless
    -- an adopted table's rows are still to be sorted.
    IF NEW.id <@ nullif(current_setting('outbox.history_copies', true), '')::int8multirange
       OR (NEW.id <= nullif(current_setting('outbox.in_place_up_to', true), '')::bigint
           AND current_setting('outbox.has_unsorted_rows', true) IS DISTINCT FROM 'on') THEN
        RETURN NULL;
    -- RESET ALL may have cleared the list of a history's copies.
    ELSIF EXISTS (SELECT FROM outbox._history WHERE NEW.id BETWEEN first_id AND last_id) THEN
        RETURN NULL;
    ELSIF current_setting('outbox.has_unsorted_rows', true) = 'on' THEN
        PERFORM outbox._sort_adopted_rows(NEW.id);
    END IF;
    IF NOT outbox._must_move(NEW.id) THEN
        RETURN NULL;
    END IF;
    -- Under SERIALIZABLE, finding the row through the index would make any two writers conflict. So
    -- that is done only if the transaction has changed or removed the row.
    IF NOT outbox._move_row(NEW.ctid, NEW.id) THEN
        PERFORM outbox._move_to_end(NEW.destination_id, NEW.id);
    END IF;
    RETURN NULL;
END $$;

-- Moves an entry to the end of the queue. Returns false if this row of _ready is gone.
CREATE FUNCTION outbox._move_row(ready_row tid, entry_id bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    WITH moved AS (
        UPDATE outbox._ready SET id = outbox._draw_id() WHERE ctid = ready_row RETURNING id)
    INSERT INTO outbox._moved (id, position) SELECT entry_id, id FROM moved;
    RETURN FOUND;
END $$;

-- A constraint trigger does not support OR REPLACE, so an upgrade has to drop it.
--
-- A row from a restore or from logical replication has its final position. The WHEN clause has to
-- ask that, since a replica of version 16 or later may not defer a trigger. It asks nothing else,
-- because PostgreSQL parses it anew for each enqueue.
DROP TRIGGER IF EXISTS order_at_commit ON outbox._ready;
CREATE CONSTRAINT TRIGGER order_at_commit AFTER INSERT ON outbox._ready
INITIALLY DEFERRED FOR EACH ROW WHEN (NOT outbox._is_foreign_insert())
EXECUTE FUNCTION outbox._order_at_commit();
ALTER TABLE outbox._ready ENABLE ALWAYS TRIGGER order_at_commit;
