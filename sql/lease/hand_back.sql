-- The lanes of some of a lease's entries.
CREATE FUNCTION outbox._lanes_of(lease outbox._lease, entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT lane FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
                 WHERE id IN (SELECT unnest(entry_ids)));
END $$;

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

-- Parks the named entries and the later ones of their keys, and returns how many. Those that were
-- replaced meanwhile are discarded.
CREATE FUNCTION outbox._hand_back(lease outbox._lease, named bigint[]) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    leaving record;
    superseded bigint[];
BEGIN
    SELECT array_agg(id) AS ids, array_agg(lane) AS lanes INTO leaving
    FROM (SELECT id, lane,
                 bool_or(id IN (SELECT unnest(named)))
                     OVER (PARTITION BY lane ORDER BY id) AS leaves
          FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)) entry
    WHERE leaves;
    IF leaving.ids IS NULL THEN
        RETURN 0;
    END IF;
    PERFORM outbox._remove_from_lease(lease, leaving.ids);
    PERFORM outbox._park(lease.destination_id, leaving.lanes, leaving.ids);
    superseded := ARRAY(SELECT id FROM outbox._superseded WHERE id = ANY (leaving.ids));
    IF superseded <> '{}' THEN
        PERFORM outbox._discard(superseded, even_if_leased => false);
    END IF;
    RETURN cardinality(leaving.ids);
END $$;
