-- Starts the retention of entries that became done or discarded.
CREATE FUNCTION outbox._write_receipts(for_destination int, entry_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    INSERT INTO outbox._receipt (bucket, mask, settled_at, destination_id)
    SELECT id >> 6, bit_or(1::bigint << (id & 63)::int), moment, for_destination
    FROM (SELECT unnest(entry_ids) AS id) entry GROUP BY 1;
    PERFORM outbox._finish_purges(entry_ids);
END $$;
