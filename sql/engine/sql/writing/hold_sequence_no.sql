-- Gives a sequence number to an entry, or refuses it.
CREATE FUNCTION outbox._hold_sequence_no(
    for_destination int, topic text, key text, sequence_no bigint, for_entry bigint
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox._held_sequence (digest, entry_id)
    VALUES (outbox._sequence_digest(for_destination, topic, key, sequence_no), for_entry)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE unique_violation USING MESSAGE = format(
            'sequence_no %s was already enqueued for key %s on topic %s',
            sequence_no, to_json(key), to_json(topic));
    END IF;
END $$;
