-- Refuses a destination that was not found.
CREATE FUNCTION outbox._unknown_destination(destination text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE undefined_object USING MESSAGE =
        format('destination "%s" does not exist; create it with outbox.create_destination',
               left(destination, 80));
END $$;
