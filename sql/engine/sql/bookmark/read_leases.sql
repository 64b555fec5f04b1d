-- The lanes that are leased, the leases that have run out, and when the next one will.
CREATE FUNCTION outbox._read_leases(
    for_destination int, INOUT mark outbox._bookmark,
    OUT leased bigint[], OUT expired uuid[], OUT next_expiry timestamptz
) LANGUAGE plpgsql AS $$
DECLARE
    known bigint[] := mark.leases;
    tail bigint := mark.lease_tail;
    lease record;
BEGIN
    -- With no claim under way, every number that was drawn is in the snapshot below or is gone.
    IF pg_try_advisory_xact_lock_shared(outbox._turn_lock(for_destination)) THEN
        mark.lease_tail := coalesce(pg_sequence_last_value('outbox._lease_no_seq'), tail);
    END IF;
    leased := '{}';
    expired := '{}';
    mark.leases := '{}';
    FOR lease IN
        SELECT lease_no, lease_id, expires_at, lanes FROM outbox._lease
        WHERE destination_id = for_destination AND lease_no = ANY (known) AND lease_no <= tail
        UNION ALL
        SELECT lease_no, lease_id, expires_at, lanes FROM outbox._lease
        WHERE destination_id = for_destination AND lease_no > tail
    LOOP
        mark.leases := mark.leases || lease.lease_no;
        leased := leased || lease.lanes;
        IF lease.expires_at <= clock_timestamp() THEN
            expired := expired || lease.lease_id;
        ELSE
            next_expiry := least(next_expiry, lease.expires_at);
        END IF;
    END LOOP;
END $$;
