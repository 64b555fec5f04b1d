-- Those of the lanes that have entries parked.
CREATE FUNCTION outbox._parked_among(for_destination int, lanes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Reading this much of the table, dead rows too, costs about as much as looking up one lane.
    bytes_for_a_lane CONSTANT int := 512;
BEGIN
    IF pg_relation_size('outbox._lane') <= bytes_for_a_lane * cardinality(lanes) THEN
        RETURN (SELECT array_agg(lane) FROM outbox._lane
                WHERE destination_id = for_destination
                  AND (lane IN (SELECT unnest(lanes))) IS TRUE);
    END IF;
    RETURN (SELECT array_agg(lane) FROM outbox._lane_rows(for_destination, lanes));
END $$;
