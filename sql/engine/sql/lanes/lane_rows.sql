-- The rows of some lanes, each found by its whole key. With "lane = ANY", a plan made while the
-- table was empty would go through all of the destination's rows, dead ones too.
CREATE FUNCTION outbox._lane_rows(for_destination int, lanes bigint[])
RETURNS TABLE (tid tid, lane bigint, first_id bigint) LANGUAGE sql STABLE AS $$
SELECT l.* FROM (SELECT DISTINCT unnest(lanes) AS lane) wanted, LATERAL (
    SELECT ctid, lane, first_id FROM outbox._lane
    WHERE (destination_id, lane) = (for_destination, wanted.lane) OFFSET 0) l
$$;
