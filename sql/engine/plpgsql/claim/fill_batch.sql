-- The size of an entry, as counted towards a claim's max_bytes.
CREATE FUNCTION outbox._size_of(body bytea, headers jsonb) RETURNS int LANGUAGE sql IMMUTABLE AS $$
SELECT coalesce(octet_length(body), 0) + coalesce(octet_length(headers::text), 0)
$$;

-- Goes through the ready rows and the entries of the due lanes by position, and chooses a batch
-- within the claim's limits. It changes no table. "positions" has those of the batch's entries. The
-- positions of entries that are missing from _message or from their lane's chunks are returned in
-- "lost", and their lanes in lost_lanes. expired_lanes has the lanes of expired entries.
--
-- "contested" means that an untried entry is waiting at the head of its key. Retries then get at
-- most half of "room" and half of max_bytes. An entry that follows a retry of the same key counts
-- as a retry too.
--
-- An entry with a max_batch (see sql/lease/expiry.sql) either leads a batch, and limits it, or
-- joins a batch that another such entry leads. The lanes of those that can do neither are returned in
-- put_back_lanes.
--
-- A retry that is too large for its half, or would limit the batch, could starve. So it
-- gets every second claim: passing over it while the batch is empty sets is_retry_turn, which lets
-- the next claim start with it.
CREATE FUNCTION outbox._fill_batch(
    for_destination int, ready_ids bigint[], ready_lanes bigint[], due bigint[], last_id bigint,
    room int, max_bytes int, per_key int, contested boolean, INOUT is_retry_turn boolean,
    OUT batch outbox._batch, OUT positions bigint[], OUT lost bigint[], OUT lost_lanes bigint[],
    OUT expired_lanes bigint[], OUT put_back_lanes bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    -- The most entries to read from one lane. When many lanes are due, reading enough from each to
    -- fill the whole batch would be wasted work.
    share int := least(per_key, room, greatest(16, 2 * room / cardinality(due)));
    had_turn boolean := is_retry_turn IS TRUE;
    bytes_left bigint := max_bytes;
    retries_left int := room / 2;
    retry_bytes_left bigint := max_bytes / 2;
    -- These two are indexed by key_no, which numbers the lanes within this call.
    passed_over boolean[];
    retrying boolean[];
    is_limited boolean := false;
    limits_batch boolean;
    entry record;
    ids bigint[];
    lanes bigint[];
    attempts int[];
BEGIN
    is_retry_turn := false;
    FOR entry IN
        SELECT c.*, s.id IS NOT NULL AS tried, coalesce(s.attempts, 0) AS attempts,
               s.max_batch,
               (s.holds OR s.next_attempt_at > clock_timestamp()) IS TRUE AS waits,
               m.size, m.has_expired, c.is_parked AND m.has_key AS may_be_taken_back
        FROM (SELECT *, coalesce((SELECT id FROM outbox._moved WHERE position = sorted.position),
                                 position) AS id
              FROM (SELECT *, dense_rank() OVER (ORDER BY lane)::int AS key_no
                    FROM (SELECT *, false, false FROM unnest(ready_ids, ready_lanes)
                          UNION ALL
                          SELECT *, true FROM outbox._parked_entries(for_destination, due, share)
                          WHERE id <= last_id) candidate (position, lane, is_lost, is_parked)
                    ORDER BY position, is_lost DESC) sorted
              OFFSET 0) c
        LEFT JOIN LATERAL (SELECT * FROM outbox._state WHERE id = c.id OFFSET 0) s ON true
        LEFT JOIN LATERAL (
            SELECT outbox._size_of(body, headers) AS size, idempotency_key IS NOT NULL AS has_key,
                   outbox._has_expired(expires_at) AS has_expired
            FROM outbox._message WHERE id = c.id AND NOT c.is_lost OFFSET 0) m ON true
    LOOP
        CONTINUE WHEN passed_over[entry.key_no];
        -- Assume that the entry is passed over, and its lane with it. Taking the entry undoes this.
        passed_over[entry.key_no] := true;
        IF entry.size IS NULL THEN
            lost := lost || entry.position;
            lost_lanes := lost_lanes || entry.lane;
            CONTINUE;
        ELSIF entry.has_expired AND NOT entry.waits THEN
            expired_lanes := expired_lanes || entry.lane;
            CONTINUE;
        END IF;
        CONTINUE WHEN entry.waits;
        limits_batch := entry.max_batch IS NOT NULL AND NOT is_limited;
        IF (limits_batch AND ids IS NOT NULL) OR cardinality(ids) >= entry.max_batch THEN
            put_back_lanes := put_back_lanes || entry.lane;
            CONTINUE;
        END IF;
        IF contested AND (entry.tried OR retrying[entry.key_no]) THEN
            IF (retries_left < 1 OR entry.size > retry_bytes_left OR limits_batch)
               AND NOT (ids IS NULL AND had_turn) THEN
                is_retry_turn := is_retry_turn OR ids IS NULL;
                CONTINUE;
            END IF;
            retries_left := retries_left - 1;
            retry_bytes_left := retry_bytes_left - entry.size;
            retrying[entry.key_no] := true;
        END IF;
        -- The first entry is taken whatever its size. A later entry that does not fit ends the
        -- batch.
        EXIT WHEN entry.size > bytes_left AND ids IS NOT NULL;
        CONTINUE WHEN entry.may_be_taken_back AND NOT outbox._lock_parked_entry(entry.id);
        bytes_left := bytes_left - entry.size;
        ids := array_append(ids, entry.id);
        positions := array_append(positions, entry.position);
        lanes := array_append(lanes, entry.lane);
        attempts := array_append(attempts, entry.attempts);
        passed_over[entry.key_no] := false;
        is_limited := is_limited OR limits_batch;
        room := least(room, entry.max_batch);
        EXIT WHEN cardinality(ids) = room;
    END LOOP;
    batch := ROW(NULL, NULL, ids, lanes, attempts, ids = positions);
END $$;
