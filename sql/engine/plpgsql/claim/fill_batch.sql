-- What counts towards a claim's max_bytes.
CREATE FUNCTION outbox._size_of(body bytea, headers jsonb) RETURNS int LANGUAGE sql IMMUTABLE AS $$
SELECT coalesce(octet_length(body), 0) + coalesce(octet_length(headers::text), 0)
$$;

-- An entry whose lease has expired this often may be what kills its workers.
CREATE FUNCTION outbox._goes_alone(expiries int) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
SELECT (expiries >= 2) IS TRUE
$$;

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

-- Goes through ready rows and the entries of due lanes by id, and chooses within a claim's limits.
--
-- When contested, an untried entry heads its key, and retries get at most half. What follows a
-- retry in its key counts as one too. A retry that cannot keep to half gets every second claim.
CREATE FUNCTION outbox._fill_batch(
    for_destination int, ready_ids bigint[], ready_lanes bigint[], due bigint[], last_id bigint,
    room int, max_bytes int, per_key int, contested boolean, INOUT is_retry_turn boolean,
    OUT batch outbox._batch, OUT lost bigint[], OUT lost_lanes bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    -- Of many lanes, not each is read as far as it could fill the batch.
    share int := least(per_key, room, greatest(16, 4 * room / cardinality(due)));
    had_turn boolean := is_retry_turn IS TRUE;
    bytes_left bigint := max_bytes;
    retries_left int := room / 2;
    retry_bytes_left bigint := max_bytes / 2;
    -- By the number of a key within this call.
    passed_over boolean[];
    retrying boolean[];
    entry record;
    ids bigint[];
    lanes bigint[];
    attempts int[];
BEGIN
    is_retry_turn := false;
    FOR entry IN
        SELECT c.*, s.id IS NOT NULL AS tried, coalesce(s.attempts, 0) AS attempts,
               outbox._goes_alone(s.expiries) AS alone,
               (s.holds OR s.next_attempt_at > clock_timestamp()) IS TRUE AS waits,
               (SELECT outbox._size_of(body, headers) FROM outbox._message
                WHERE id = c.id AND NOT c.is_lost) AS size
        FROM (SELECT *, dense_rank() OVER (ORDER BY lane)::int AS key_no
              FROM (SELECT *, false FROM unnest(ready_ids, ready_lanes)
                    UNION ALL
                    SELECT * FROM outbox._parked_entries(for_destination, due, share)
                    WHERE id <= last_id) candidate (id, lane, is_lost)
              ORDER BY id, is_lost DESC) c
        LEFT JOIN LATERAL (SELECT * FROM outbox._state WHERE id = c.id OFFSET 0) s ON true
    LOOP
        CONTINUE WHEN passed_over[entry.key_no];
        passed_over[entry.key_no] := true;
        IF entry.size IS NULL THEN
            lost := lost || entry.id;
            lost_lanes := lost_lanes || entry.lane;
            CONTINUE;
        END IF;
        CONTINUE WHEN entry.waits OR (entry.alone AND ids IS NOT NULL);
        IF contested AND (entry.tried OR retrying[entry.key_no]) THEN
            IF (retries_left < 1 OR entry.size > retry_bytes_left OR entry.alone)
               AND NOT (ids IS NULL AND had_turn) THEN
                is_retry_turn := is_retry_turn OR ids IS NULL;
                CONTINUE;
            END IF;
            retries_left := retries_left - 1;
            retry_bytes_left := retry_bytes_left - entry.size;
            retrying[entry.key_no] := true;
        END IF;
        -- The first entry always fits, and one that does not fit closes the batch.
        EXIT WHEN entry.size > bytes_left AND ids IS NOT NULL;
        bytes_left := bytes_left - entry.size;
        ids := array_append(ids, entry.id);
        lanes := array_append(lanes, entry.lane);
        attempts := array_append(attempts, entry.attempts);
        passed_over[entry.key_no] := false;
        EXIT WHEN entry.alone OR cardinality(ids) = room;
    END LOOP;
    batch := ROW(NULL, NULL, ids, lanes, attempts);
END $$;
