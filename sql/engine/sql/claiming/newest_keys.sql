-- For a probe: the lanes that the newest untried entries head.
--
-- Only a walk over the whole queue shows which those are, so this is for outages alone. Of more
-- rows than it reads, it takes the newest of the oldest.
CREATE FUNCTION outbox._newest_keys(
    for_destination int, cursor outbox._cursor, leased bigint[], max_keys int
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    most_rows CONSTANT int := 1000000;
    from_id bigint := (outbox._first_ready(for_destination, cursor)).first_id;
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN ARRAY(
        SELECT head.lane
        FROM (SELECT lane, min(id) AS id
              FROM ((SELECT lane, id FROM outbox._ready
                     WHERE destination_id = for_destination AND id >= from_id
                     ORDER BY id LIMIT most_rows)
                    UNION ALL
                    (SELECT lane, first_id FROM outbox._lane
                     WHERE destination_id = for_destination AND untried
                       AND due_at BETWEEN least(cursor.due_times[1], cursor.due_low_water) AND moment
                     ORDER BY due_at, first_id LIMIT most_rows)) entry
              WHERE lane NOT IN (SELECT unnest(leased))
              GROUP BY lane ORDER BY 2 DESC) head
        WHERE coalesce((SELECT head.id < first_id OR (untried AND due_at <= moment) IS TRUE
                        FROM outbox._lane
                        WHERE (destination_id, lane) = (for_destination, head.lane)), true)
        LIMIT max_keys);
END $$;
