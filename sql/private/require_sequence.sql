-- Refuses a sequence that would hand out a value that is in use.
CREATE FUNCTION outbox._require_sequence(sequence regclass, stored bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF stored > coalesce(pg_sequence_last_value(sequence), 0) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            '%s is behind its rows: a restore has not ended, or this is a logical replica. '
            'Wait until the copy is whole; if this goes on, run outbox.repair()', sequence);
    END IF;
END $$;
