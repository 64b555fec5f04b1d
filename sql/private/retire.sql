-- Removes entries by their receipts, which no open or blocked entry has.
CREATE FUNCTION outbox._remove_expired(for_destination int, before timestamptz, most int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    receipt record;
    expired bigint[] := '{}';
    rest bigint;
BEGIN
    FOR receipt IN
        SELECT bucket, mask
        FROM outbox._receipt WHERE destination_id = for_destination AND settled_at < before
        ORDER BY settled_at FOR UPDATE SKIP LOCKED
    LOOP
        SELECT expired || array_agg(id), receipt.mask # bit_or(1::bigint << (id & 63)::int)
        INTO expired, rest
        FROM (SELECT (receipt.bucket << 6) + place AS id FROM generate_series(0, 63) AS place
              WHERE (receipt.mask >> place) & 1 = 1 LIMIT most - cardinality(expired)) ids;
        IF rest = 0 THEN
            DELETE FROM outbox._receipt WHERE (bucket, mask) = (receipt.bucket, receipt.mask);
        ELSE
            UPDATE outbox._receipt SET mask = rest
            WHERE (bucket, mask) = (receipt.bucket, receipt.mask);
        END IF;
        EXIT WHEN cardinality(expired) = most;
    END LOOP;
    IF expired <> '{}' THEN
        DELETE FROM outbox._message WHERE id = ANY (expired);
        DELETE FROM outbox._state WHERE id = ANY (expired);
        DELETE FROM outbox._copy WHERE id = ANY (expired);
        DELETE FROM outbox._superseded WHERE id = ANY (expired);
        DELETE FROM outbox._purging WHERE id = ANY (expired);
        -- An application that has one of these locked is removing it.
        DELETE FROM outbox._keyed_copy WHERE id = ANY (ARRAY(
            SELECT id FROM outbox._keyed_copy WHERE id = ANY (expired) FOR UPDATE SKIP LOCKED));
        DELETE FROM outbox._held_sequence WHERE entry_id = ANY (expired);
    END IF;
    RETURN cardinality(expired);
END $$;
