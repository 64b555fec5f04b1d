-- Removes some of its own entries, each named once, from a locked lease.
CREATE FUNCTION outbox._remove_from_lease(lease outbox._lease, leaving bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- A lease that an operator shares is emptied instead, and a later claim removes it.
    DELETE FROM outbox._lease WHERE lease_id = (
        SELECT lease_id FROM outbox._lease
        WHERE lease_id = lease.lease_id AND cardinality(ids) = cardinality(leaving)
        FOR UPDATE SKIP LOCKED);
    IF NOT FOUND AND leaving <> '{}' THEN
        UPDATE outbox._lease SET (ids, lanes) = (
            SELECT coalesce(array_agg(id ORDER BY id), '{}'),
                   coalesce(array_agg(lane ORDER BY id), '{}')
            FROM unnest(ids, lanes) AS entry (id, lane) WHERE id NOT IN (SELECT unnest(leaving)))
        WHERE lease_id = lease.lease_id;
    END IF;
    PERFORM outbox._wake(lease.destination_id);
END $$;
