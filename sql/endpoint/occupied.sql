-- Returns the ids, from "lowest" on, of the destinations that have any ready row, lane or lease, and
-- so might have work. In _ready and _lane it skips through the index from one destination to the
-- next, so its cost follows the number of those destinations, and not of all.
CREATE FUNCTION outbox._occupied(lowest int) RETURNS int[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE ready (id) AS (
            SELECT min(destination_id) FROM outbox._ready WHERE destination_id >= lowest
            UNION ALL
            SELECT (SELECT min(destination_id) FROM outbox._ready WHERE destination_id > ready.id)
            FROM ready WHERE id IS NOT NULL
        ), parked (id) AS (
            SELECT min(destination_id) FROM outbox._lane WHERE destination_id >= lowest
            UNION ALL
            SELECT (SELECT min(destination_id) FROM outbox._lane WHERE destination_id > parked.id)
            FROM parked WHERE id IS NOT NULL
        )
        SELECT id FROM (
            TABLE ready UNION TABLE parked
            UNION SELECT destination_id FROM outbox._lease WHERE destination_id >= lowest) occupied
        WHERE id IS NOT NULL);
END $$;

-- Returns the ids of the endpoints, removed ones included, that have open or blocked entries.
CREATE FUNCTION outbox._endpoints_with_entries() RETURNS int[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lowest int := outbox._first_endpoint_id();
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE blocked (id) AS (
            SELECT min(destination_id) FROM outbox._state
            WHERE status = 'blocked' AND destination_id >= lowest
            UNION ALL
            SELECT (SELECT min(destination_id) FROM outbox._state
                    WHERE status = 'blocked' AND destination_id > blocked.id)
            FROM blocked WHERE id IS NOT NULL
        )
        SELECT id FROM outbox._destination
        WHERE is_endpoint AND id = ANY (outbox._occupied(lowest) || ARRAY(TABLE blocked)));
END $$;

-- A search for endpoints starts here. That spares it the dead rows of the destinations that were
-- created earlier, such as 'default', which may be far busier. NULL if there never was an endpoint.
CREATE FUNCTION outbox._first_endpoint_id() RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT min(id) FROM outbox._destination WHERE is_endpoint);
END $$;
