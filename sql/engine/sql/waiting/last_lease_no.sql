-- The highest lease number so far; NULL if a claim on the destination is under way.
CREATE FUNCTION outbox._last_lease_no(for_destination int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint;
BEGIN
    IF pg_try_advisory_xact_lock_shared(outbox._turn_lock(for_destination)) THEN
        drawn := pg_sequence_last_value('outbox._lease_no_seq');
    END IF;
    -- Rolling back lets the next claim in.
    RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
    RETURN drawn;
END $$;
