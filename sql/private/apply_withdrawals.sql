-- Removes from a lease what this transaction has withdrawn.
CREATE FUNCTION outbox._apply_withdrawals(from_lease uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    leaving bigint[];
    lease outbox._lease;
BEGIN
    WITH applied AS (DELETE FROM outbox._withdrawal WHERE lease_id = from_lease RETURNING id)
    SELECT array_agg(id) INTO leaving FROM applied;
    IF leaving IS NOT NULL THEN
        SELECT * INTO lease FROM outbox._lease WHERE lease_id = from_lease FOR NO KEY UPDATE;
        PERFORM outbox._remove_from_lease(lease, leaving);
    END IF;
END $$;
