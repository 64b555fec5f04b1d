-- Wakes the waiting workers when this transaction ends. On the SQL engine there is nothing to do,
-- since a waiting worker watches for commits by itself.
CREATE FUNCTION outbox._wake(destination_id int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
END $$;
