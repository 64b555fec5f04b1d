-- Whether block_after_attempts is reached.
CREATE FUNCTION outbox._is_out_of_attempts(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT s.attempts >= d.block_after_attempts
            FROM outbox._state s JOIN outbox._settings d ON d.id = s.destination_id
            WHERE s.id = entry_id);
END $$;
