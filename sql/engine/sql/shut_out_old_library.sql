-- Nothing to do: no function of this engine calls a library.
CREATE FUNCTION outbox._shut_out_old_library() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
END $$;
