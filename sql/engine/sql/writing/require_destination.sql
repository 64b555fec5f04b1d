-- Refuses a destination for which the writer has found no id.
CREATE FUNCTION outbox._require_destination(destination text, found_id int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF found_id IS NOT NULL THEN
        RETURN;
    ELSIF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        -- Raises 40001 if it was created since the snapshot. Otherwise the error below undoes it.
        INSERT INTO outbox._destination (name, id, dropped) VALUES (left(destination, 255), 0, true)
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM outbox._unknown_destination(destination);
END $$;
