-- The lanes of the ready rows in a range that another open transaction is removing.
CREATE FUNCTION outbox._busy_lanes(for_destination int, from_id bigint, to_id bigint)
RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    -- A row that nobody has touched has no xmax, and need not be tried.
    RETURN ARRAY(
        SELECT DISTINCT lane FROM outbox._ready touched
        WHERE destination_id = for_destination AND id BETWEEN from_id AND to_id
          AND CASE WHEN xmax <> '0' THEN NOT EXISTS (
              SELECT FROM outbox._ready WHERE ctid = touched.ctid FOR UPDATE SKIP LOCKED) END);
END $$;
