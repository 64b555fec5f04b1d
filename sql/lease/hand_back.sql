-- The lanes of some of a lease's entries.
CREATE FUNCTION outbox._lanes_of(lease outbox._lease, entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT lane FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
                 WHERE id IN (SELECT unnest(entry_ids)));
END $$;

-- Returns the lease without these entries. The stored lease is not changed.
CREATE FUNCTION outbox._without_entries(lease outbox._lease, entry_ids bigint[])
RETURNS outbox._lease LANGUAGE plpgsql AS $$
BEGIN
    SELECT coalesce(array_agg(id), '{}'), coalesce(array_agg(lane), '{}')
    INTO lease.ids, lease.lanes
    FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
    WHERE id NOT IN (SELECT unnest(entry_ids));
    RETURN lease;
END $$;

-- Returns the lease without the entries of these lanes. The stored lease is not changed.
CREATE FUNCTION outbox._without_lanes(lease outbox._lease, unwanted bigint[])
RETURNS outbox._lease LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._without_entries(lease, ARRAY(
        SELECT id FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
        WHERE (lane IN (SELECT unnest(unwanted))) IS TRUE));
END $$;

-- Removes entries from a lease, and deletes the lease if none remain. The caller must have locked
-- the lease. Every id in "leaving" must be in the lease, and must be listed only once.
CREATE FUNCTION outbox._remove_from_lease(lease outbox._lease, leaving bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- The row cannot be deleted while an operator holds KEY SHARE on it (see _withdraw). In that
    -- case the lease is emptied instead, and a later claim deletes it.
    DELETE FROM outbox._lease WHERE lease_id = (
        SELECT lease_id FROM outbox._lease
        WHERE lease_id = lease.lease_id AND cardinality(ids) = cardinality(leaving)
        FOR UPDATE SKIP LOCKED);
    IF NOT FOUND AND leaving <> '{}' THEN
        UPDATE outbox._lease l
        SET (ids, lanes) = (SELECT ids, lanes FROM outbox._without_entries(l, leaving))
        WHERE lease_id = lease.lease_id;
    END IF;
    PERFORM outbox._wake(lease.destination_id);
END $$;

-- Moves the named entries from a lease back to their lanes. The later entries of the same keys go
-- with them, to keep the order. Entries that were replaced while leased are discarded instead.
-- Returns how many entries left the lease.
CREATE FUNCTION outbox._hand_back(lease outbox._lease, named bigint[]) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    leaving record;
    superseded bigint[];
BEGIN
    SELECT array_agg(id) AS ids, array_agg(lane) AS lanes INTO leaving
    FROM (SELECT id, lane,
                 bool_or(id IN (SELECT unnest(named)))
                     OVER (PARTITION BY lane ORDER BY place) AS leaves
          FROM unnest(lease.ids, lease.lanes) WITH ORDINALITY AS entry (id, lane, place)) entry
    WHERE leaves;
    IF leaving.ids IS NULL THEN
        RETURN 0;
    END IF;
    PERFORM outbox._remove_from_lease(lease, leaving.ids);
    superseded := ARRAY(SELECT id FROM outbox._superseded WHERE id = ANY (leaving.ids));
    PERFORM outbox._add_states(superseded), outbox._mark_discarded(superseded)
    WHERE superseded <> '{}';
    PERFORM outbox._park(lease.destination_id, array_agg(lane), array_agg(id))
    FROM unnest(leaving.ids, leaving.lanes) AS entry (id, lane)
    WHERE id NOT IN (SELECT unnest(superseded));
    RETURN cardinality(leaving.ids);
END $$;
