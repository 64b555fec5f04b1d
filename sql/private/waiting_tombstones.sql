-- Those of the entries that are tombstones and have yet to be sent.
CREATE FUNCTION outbox._waiting_tombstones(entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM outbox.entries
                 WHERE id = ANY (entry_ids) AND payload_size IS NULL AND NOT erased
                   AND status IN ('open', 'blocked'));
END $$;
