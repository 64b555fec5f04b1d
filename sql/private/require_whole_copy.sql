-- Refuses tables that are half copied.
CREATE FUNCTION outbox._require_whole_copy() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK outbox._restore IN ROW EXCLUSIVE MODE NOWAIT;
    IF EXISTS (SELECT FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
               WHERE relnamespace = 'outbox'::regnamespace AND srsubstate NOT IN ('s', 'r'))
       -- A dump of the SQL engine adds keys and triggers last, each after its table's rows.
       OR EXISTS (SELECT FROM pg_class c
                  WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r' AND relname ^@ '_'
                    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary))
       OR EXISTS (SELECT FROM unnest('{_withdrawal, _refusal, _replacement, _superseded}'::text[]) t
                  WHERE NOT EXISTS (SELECT FROM pg_trigger
                                    WHERE tgrelid = to_regclass('outbox.' || t) AND tgdeferrable))
    THEN
        RAISE lock_not_available;
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE =
        'a restore or a subscription is still copying the outbox; wait until it has ended, '
        'and then if this goes on, run outbox.repair()';
END $$;
