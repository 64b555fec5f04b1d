-- Tells the entries that this transaction has enqueued from those of other transactions.

-- Whether this transaction, or one of its subtransactions, wrote a recent row that it can see. Of
-- the writers of visible rows, only those are still in progress. pg_xact_status takes a 64-bit
-- transaction id, which is found through the distance from our own.
CREATE FUNCTION outbox._is_own(writer xid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    own xid8 := pg_current_xact_id();
BEGIN
    RETURN writer = own::xid OR pg_xact_status(
        (own::text::bigint + age(own::xid) - age(writer))::text::xid8) = 'in progress';
END $$;

-- An update of an entry's row makes it look like our own. So call this before such an update, if
-- the entry stays in the queue. It lists other transactions' entries in a setting, between spaces.
CREATE FUNCTION outbox._note_others_entries(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config(
        'outbox.others_entries',
        concat(current_setting('outbox.others_entries', true), string_agg(' ' || id || ' ', '')),
        true)
    FROM outbox._message
    WHERE id = ANY (entry_ids)
      -- The time comes first, because _is_own can judge only a recent row.
      AND CASE WHEN created_at >= transaction_timestamp() THEN NOT outbox._is_own(xmin)
               ELSE true END;
END $$;

-- Whether this transaction has enqueued a recent entry. "writer" is the xmin of its _message row.
CREATE FUNCTION outbox._is_own_entry(entry_id bigint, writer xid) RETURNS boolean
LANGUAGE sql STABLE AS $$
SELECT outbox._is_own(writer)
       AND strpos(concat(current_setting('outbox.others_entries', true)),
                  concat(' ', entry_id, ' ')) = 0
$$;
