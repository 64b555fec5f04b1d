-- This connection's bookmark for a destination, or an empty one.
--
-- It lives in a setting, so a rollback undoes it and it reaches no dump or standby.
CREATE FUNCTION outbox._load_bookmark(for_destination int) RETURNS outbox._bookmark
LANGUAGE plpgsql AS $$
DECLARE
    mark outbox._bookmark := json_populate_record(NULL::outbox._bookmark, coalesce(
        nullif(current_setting('outbox.bookmark_' || for_destination, true), ''), '{}')::json);
    own xid8 := pg_current_xact_id_if_assigned();
    generation text := outbox._generation();
    -- Unlike pg_sequence_last_value, this takes a lock that a sleeping wait can let go.
    drawn bigint := (SELECT last_value - (NOT is_called)::int FROM outbox._message_id_seq);
BEGIN
    -- PREPARE TRANSACTION keeps a setting, though the transaction may still be rolled back.
    IF mark.generation IS DISTINCT FROM generation
       OR (mark.author IS DISTINCT FROM own AND mark.author IS NOT NULL
           AND pg_xact_status(mark.author) IS DISTINCT FROM 'committed') THEN
        mark := json_populate_record(NULL::outbox._bookmark, json_build_object(
            'generation', generation, 'floor', 0, 'fence', 0, 'lease_tail', -1));
    END IF;
    -- A fence must be read before this transaction gets its id.
    IF own IS NULL THEN
        mark.fence := drawn;
    ELSIF mark.fenced_in <> transaction_timestamp() THEN
        mark.fence := mark.next_fence;
    END IF;
    mark.next_fence := drawn;
    mark.fenced_in := transaction_timestamp();
    RETURN mark;
END $$;
