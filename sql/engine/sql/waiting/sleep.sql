-- Sleeps until any transaction of the server has ended since the snapshot; false if none has.
-- That costs far less to find out than whether there is work. The pauses grow from "since" on.
CREATE FUNCTION outbox._sleep(seen text, until timestamptz, since timestamptz) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    shortest CONSTANT interval := '1 ms';
    longest CONSTANT interval := '50 ms';
    moment timestamptz := clock_timestamp();
BEGIN
    -- The clock may be set back meanwhile.
    WHILE moment < until AND moment >= since LOOP
        PERFORM pg_sleep(date_part('epoch', least(
            greatest((moment - since) / 4, shortest), longest, until - moment)));
        IF pg_current_snapshot()::text <> seen THEN
            RETURN true;
        END IF;
        moment := clock_timestamp();
    END LOOP;
    RETURN false;
END $$;
