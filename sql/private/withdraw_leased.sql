-- The part of _withdraw for leased entries.
CREATE FUNCTION outbox._withdraw_leased(
    for_destination int, entry_ids bigint[], even_if_live boolean
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    leases uuid[] := ARRAY(
        SELECT lease_id FROM outbox._lease
        WHERE destination_id = for_destination AND (even_if_live OR expires_at <= clock_timestamp())
          AND EXISTS (SELECT unnest(ids) INTERSECT SELECT unnest(entry_ids))
        ORDER BY lease_no FOR KEY SHARE);
    withdrawn bigint[];
BEGIN
    -- A statement of its own, to see what a worker has settled while we waited.
    WITH noted AS (
        INSERT INTO outbox._withdrawal (lease_id, id)
        SELECT lease_id, id FROM outbox._lease, unnest(ids) AS id
        WHERE lease_id = ANY (leases) AND id IN (SELECT unnest(entry_ids))
        ON CONFLICT DO NOTHING RETURNING id)
    SELECT array_agg(id) INTO withdrawn FROM noted;
    RETURN withdrawn;
END $$;
