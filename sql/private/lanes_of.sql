-- The lanes of some of a lease's entries.
CREATE FUNCTION outbox._lanes_of(lease outbox._lease, entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT lane FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
                 WHERE id IN (SELECT unnest(entry_ids)));
END $$;
