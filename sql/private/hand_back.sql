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
