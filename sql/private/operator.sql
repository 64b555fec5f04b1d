CREATE FUNCTION outbox._check_action(ids bigint[], reason text, actor text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_read_committed(), outbox._require('ids', ids),
            outbox._require_text('reason', reason, 4096), outbox._check_size('actor', actor, 1024);
END $$;
COMMENT ON FUNCTION outbox._check_action IS 'Private. Checks the arguments that every action on entries has.';

CREATE FUNCTION outbox._record(action text, reason text, actor text, entry_ids bigint[], destination text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_sequence('outbox._audit_id_seq', max(id)) FROM outbox._audit;
    -- current_user is the function's owner here; the setting "role" still names the caller.
    INSERT INTO outbox._audit (at, role, actor, action, entry_id, destination, reason)
    SELECT clock_timestamp(), coalesce(nullif(current_setting('role'), 'none'), session_user),
           actor, action, entry.id, coalesce(destination, d.name), reason
    FROM unnest(entry_ids) AS entry (id)
    LEFT JOIN outbox._message m ON m.id = entry.id LEFT JOIN outbox._settings d ON d.id = m.destination_id
    ORDER BY entry.id;
END $$;
COMMENT ON FUNCTION outbox._record IS 'Private. Writes the audit trail: a row for each id, {NULL} for a destination.';

CREATE FUNCTION outbox._let_go(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._unpark(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (entry_ids) AND holds GROUP BY destination_id;
    UPDATE outbox._state SET holds = false WHERE id = ANY (entry_ids) AND holds;
END $$;
COMMENT ON FUNCTION outbox._let_go IS 'Private. Stops blocked entries, which the caller has locked, from holding their keys.';

CREATE FUNCTION outbox._lock_blocked(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM outbox._state WHERE id = ANY (entry_ids) AND status = 'blocked' ORDER BY id FOR UPDATE);
END $$;
COMMENT ON FUNCTION outbox._lock_blocked IS 'Private. Locks and returns those of the entries that are blocked.';

CREATE FUNCTION outbox._discard(entry_ids bigint[], even_if_leased boolean) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    discarded bigint[] := outbox._lock_blocked(entry_ids);
BEGIN
    discarded := discarded || outbox._withdraw(entry_ids, even_if_leased);
    PERFORM outbox._let_go(discarded);
    PERFORM outbox._free_keys(discarded);
    UPDATE outbox._state SET status = 'discarded', next_attempt_at = NULL, unreported = false WHERE id = ANY (discarded);
    PERFORM outbox._write_receipts(destination_id, array_agg(id))
    FROM outbox._state WHERE id = ANY (discarded) GROUP BY destination_id;
    RETURN discarded;
END $$;
COMMENT ON FUNCTION outbox._discard IS 'Private. Discards open and blocked entries, and returns those it did.';
