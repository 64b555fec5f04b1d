-- The SQL engine's part of order by commit, which sql/order/positions.sql explains.

-- Whether another transaction may have committed an entry that has the destination and key of an
-- entry of this transaction, and a position above from_id.
CREATE FUNCTION outbox._is_overtaken(from_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    -- Limits the search of a long transaction.
    most CONSTANT int := 1000;
    others text[];
BEGIN
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        RETURN true;
    END IF;
    others := ARRAY(
        SELECT destination_id || ' ' || key FROM outbox._message
        WHERE id > from_id AND NOT outbox._is_own(xmin)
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

-- The deferred trigger on _ready. It runs for each ordered entry of the transaction, by id.
--
-- The first run decides for all entries, and leaves its verdict in a setting. The verdict is either
-- the id up to which the entries stay in place, or 0 if they move.
CREATE FUNCTION outbox._order_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    drawn bigint := pg_sequence_last_value('outbox._message_id_seq');
    verdict bigint;
BEGIN
    IF NEW.id = drawn THEN
        RETURN NULL;
    ELSIF current_setting('outbox.has_unsorted_rows', true) = 'on' THEN
        PERFORM outbox._sort_adopted_rows(NEW.id);
    END IF;
    verdict := nullif(current_setting('outbox.in_place_up_to', true), '');
    IF NEW.id <= verdict THEN
        RETURN NULL;
    ELSIF verdict IS DISTINCT FROM 0 THEN
        verdict := set_config(
            'outbox.in_place_up_to',
            CASE WHEN outbox._is_overtaken(NEW.id) THEN 0 ELSE drawn END::text, true);
    END IF;
    IF verdict = 0 THEN
        -- Under SERIALIZABLE, finding the row through the index would make any two writers conflict.
        PERFORM outbox._move_row(NEW.ctid, NEW.id);
    END IF;
    RETURN NULL;
END $$;

-- Moves an entry to the end of the queue, unless its row of _ready is gone.
CREATE FUNCTION outbox._move_row(ready_row tid, entry_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH moved AS (
        UPDATE outbox._ready SET id = outbox._draw_id() WHERE ctid = ready_row RETURNING id)
    INSERT INTO outbox._moved (id, position) SELECT entry_id, id FROM moved;
END $$;

-- The condition on search_path keeps the trigger from firing for rows that a restore or a logical
-- replica inserts. A constraint trigger does not support OR REPLACE, so an upgrade has to drop it.
DROP TRIGGER IF EXISTS order_at_commit ON outbox._ready;
CREATE CONSTRAINT TRIGGER order_at_commit AFTER INSERT ON outbox._ready
INITIALLY DEFERRED FOR EACH ROW
WHEN (NEW.lane >= 0 AND current_setting('search_path') = 'pg_catalog, pg_temp')
EXECUTE FUNCTION outbox._order_at_commit();
ALTER TABLE outbox._ready ENABLE ALWAYS TRIGGER order_at_commit;
