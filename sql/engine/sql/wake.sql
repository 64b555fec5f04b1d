-- Nothing to do: a waiting worker watches for commits by itself.
CREATE FUNCTION outbox._wake(destination_id int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
END $$;
