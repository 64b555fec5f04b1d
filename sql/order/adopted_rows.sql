-- An adopted table's rows of one transaction go by their sequence number. An ORM may insert them in
-- any order, and the poller that used to read the table sorted them.
--
-- The table's trigger enqueues each row as it is inserted. So the enqueue only notes that a number
-- may have come out of order, and the commit sorts the entries.

-- Called by each enqueue that has a sequence number and runs in a trigger. Returns whether the
-- transaction needs _sort_adopted_rows.
--
-- An adopted table is recognised by the name of its trigger function in the call stack. That
-- function belongs to the table's owner and is in the user's dumps, so no upgrade could change it.
CREATE FUNCTION outbox._note_adopted_row(key text, sequence_no bigint) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Of the transaction's earlier rows: the highest number, and a Bloom filter of their keys.
    earlier bigint[] := nullif(current_setting('outbox.adopted_rows', true), '');
    key_bit bigint := 1::bigint << (hashtext(key COLLATE "C") & 63);
    stack text;
BEGIN
    GET DIAGNOSTICS stack = PG_CONTEXT;
    IF strpos(stack, 'outbox_adopted_') = 0 THEN
        RETURN false;
    ELSIF sequence_no < earlier[1] AND earlier[2] & key_bit <> 0 THEN
        PERFORM set_config('outbox.has_unsorted_rows', 'on', true);
        RETURN true;
    END IF;
    earlier := ARRAY[greatest(earlier[1], sequence_no), coalesce(earlier[2], 0) | key_bit];
    PERFORM set_config('outbox.adopted_rows', earlier::text, true);
    RETURN false;
END $$;

-- Sorts this transaction's entries from from_id on. If a key's sequence numbers do not ascend, all
-- of its entries are moved to the end of the queue, in the order of those numbers. An entry without
-- a number stays behind the entries that were enqueued before it.
CREATE FUNCTION outbox._sort_adopted_rows(from_id bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry record;
BEGIN
    PERFORM set_config('outbox.has_unsorted_rows', '', true);
    FOR entry IN
        WITH own AS (
            SELECT id, destination_id, key, sequence_no,
                   max(sequence_no) OVER (PARTITION BY destination_id, key ORDER BY id) AS highest
            FROM outbox._message
            WHERE id >= from_id AND outbox._is_ordered(key, not_before)
              AND outbox._is_own_entry(id, xmin)
        ), judged AS (
            SELECT *, bool_or(sequence_no < highest) OVER (PARTITION BY destination_id, key)
                          AS is_unsorted
            FROM own)
        SELECT id, destination_id FROM judged WHERE is_unsorted
        ORDER BY coalesce(sequence_no, highest) NULLS FIRST, id
    LOOP
        PERFORM outbox._move_to_end(entry.destination_id, entry.id);
    END LOOP;
END $$;
