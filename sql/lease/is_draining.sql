-- Claims take turns, so a second worker adds nothing to one that claims without a break. It only
-- makes both slower. It cannot see that by trying to claim, since it may get in between two claims.
CREATE FUNCTION outbox.is_draining(destination text DEFAULT 'default') RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A worker that leaves longer gaps is waiting for its destination, and can use some help.
    longest_gap CONSTANT interval := '30 ms';
    watched int;
    newest bigint;
BEGIN
    destination := coalesce(destination, 'default');
    PERFORM outbox._require_read_committed(), outbox._require_reach('is_draining', destination);
    watched := outbox._destination_id(destination);
    SELECT max(lease_no) INTO newest FROM outbox._lease WHERE destination_id = watched;
    IF newest IS NULL THEN
        RETURN false;
    END IF;
    PERFORM pg_sleep_for(longest_gap);
    RETURN EXISTS (SELECT FROM outbox._lease WHERE destination_id = watched AND lease_no > newest);
END $$;
COMMENT ON FUNCTION outbox.is_draining IS
    'Watches a destination for a moment, and says whether some worker is claiming without a break.';
