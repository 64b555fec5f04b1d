-- Until the commit, for the destinations of these entries.
CREATE FUNCTION outbox._take_operators_turn(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('outbox._state'::regclass::oid::int, destination_id)
    FROM (SELECT DISTINCT destination_id
          FROM outbox._message WHERE id = ANY (entry_ids) ORDER BY 1) named;
END $$;
