-- Spares a claim the due lanes that could give it nothing. After two crashes, thousands of entries
-- must each be leased alone, and every one of those claims would read all lanes.
--
-- Such an entry is taken only as a claim's first, and closes it. So only the oldest has a chance,
-- and if that one leads, nothing else has.
CREATE FUNCTION outbox._lanes_to_read(
    for_destination int, due bigint[], first_ready bigint, retry_may_lead boolean
) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    oldest record;
BEGIN
    SELECT lane, first_id INTO oldest
    FROM outbox._lane_rows(for_destination, due) ORDER BY first_id LIMIT 1;
    IF retry_may_lead AND (first_ready < oldest.first_id) IS NOT TRUE
       AND outbox._goes_alone((SELECT expiries FROM outbox._state WHERE id = oldest.first_id)) THEN
        RETURN ARRAY[oldest.lane];
    END IF;
    RETURN ARRAY(
        SELECT lane FROM (
            SELECT lane, alone, row_number() OVER (PARTITION BY alone ORDER BY first_id) AS place
            FROM outbox._lane_rows(for_destination, due) l, LATERAL (
                SELECT outbox._goes_alone(
                    (SELECT expiries FROM outbox._state WHERE id = l.first_id)) AS alone
                OFFSET 0) head
        ) ranked WHERE NOT alone OR place = 1);
END $$;
