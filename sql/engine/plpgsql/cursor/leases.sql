-- A claim holds this lock until its transaction ends, so each sees the lease of the one before.
CREATE FUNCTION outbox._turn_lock(destination_id int) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT ('outbox._lease'::regclass::bigint << 32) + destination_id
$$;

-- The lanes that are leased, the leases that have run out, and when the next one will. No claim
-- that has drawn a number up to new_tail may be under way; NULL keeps the old tail.
CREATE FUNCTION outbox._read_leases(
    for_destination int, INOUT cursor outbox._cursor, new_tail bigint,
    OUT leased bigint[], OUT expired uuid[], OUT next_expiry timestamptz
) LANGUAGE plpgsql AS $$
DECLARE
    known bigint[] := cursor.leases;
    tail bigint := cursor.lease_tail;
    lease record;
BEGIN
    cursor.lease_tail := coalesce(new_tail, tail);
    leased := '{}';
    expired := '{}';
    cursor.leases := '{}';
    FOR lease IN
        SELECT l.* FROM (SELECT DISTINCT unnest(known) AS number) wanted, LATERAL (
            SELECT lease_no, lease_id, expires_at, lanes FROM outbox._lease
            WHERE (destination_id, lease_no) = (for_destination, number) OFFSET 0) l
        WHERE number <= tail
        UNION ALL
        SELECT lease_no, lease_id, expires_at, lanes FROM outbox._lease
        WHERE destination_id = for_destination AND lease_no > tail
    LOOP
        cursor.leases := cursor.leases || lease.lease_no;
        leased := leased || lease.lanes;
        IF lease.expires_at <= clock_timestamp() THEN
            expired := expired || lease.lease_id;
        ELSE
            next_expiry := least(next_expiry, lease.expires_at);
        END IF;
    END LOOP;
END $$;
