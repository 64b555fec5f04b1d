-- The key of the advisory lock that makes the claims on a destination take turns. A claim holds the
-- lock until its transaction ends, so each claim sees the lease of the claim before it.
CREATE FUNCTION outbox._turn_lock(destination_id int) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT ('outbox._lease'::regclass::bigint << 32) + destination_id
$$;

-- Reads a destination's leases. Returns the leased lanes, the ids of the leases that have expired,
-- and the time at which the next lease will expire.
--
-- Finished leases leave dead rows in the index. To skip them, the cursor keeps the numbers of the
-- leases that it last saw, and a low-water mark. Only those numbers and the numbers above the mark
-- are read.
--
-- new_low_water becomes the mark; NULL keeps the old one. The caller must ensure that no claim that
-- has drawn a lease number up to new_low_water is still running, or its lease would never be seen.
CREATE FUNCTION outbox._read_leases(
    for_destination int, INOUT cursor outbox._cursor, new_low_water bigint,
    OUT leased bigint[], OUT expired uuid[], OUT next_expiry timestamptz
) LANGUAGE plpgsql AS $$
DECLARE
    known bigint[] := cursor.leases;
    low_water bigint := cursor.lease_low_water;
    lease record;
BEGIN
    cursor.lease_low_water := coalesce(new_low_water, low_water);
    leased := '{}';
    expired := '{}';
    cursor.leases := '{}';
    FOR lease IN
        SELECT l.* FROM (SELECT DISTINCT unnest(known) AS number) wanted, LATERAL (
            SELECT lease_no, lease_id, expires_at, lanes FROM outbox._lease
            WHERE (destination_id, lease_no) = (for_destination, number) OFFSET 0) l
        WHERE number <= low_water
        UNION ALL
        SELECT lease_no, lease_id, expires_at, lanes FROM outbox._lease
        WHERE destination_id = for_destination AND lease_no > low_water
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
