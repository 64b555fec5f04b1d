-- Refuses a reason or an actor that is too long for the audit trail; NULL passes.
CREATE FUNCTION outbox._check_audit(reason text, actor text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._check_size('reason', reason, 4096), outbox._check_size('actor', actor, 1024);
END $$;

-- Writes a row of the audit trail for each element of entry_ids. An action that concerns no
-- particular entry, such as one on a destination, passes a single NULL.
CREATE FUNCTION outbox._write_audit(
    action text, reason text, actor text, entry_ids bigint[], destination text DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Take the writer's lock before the table is read; see _lock_for_writing.
    LOCK outbox._audit IN ROW EXCLUSIVE MODE;
    PERFORM outbox._require_sequence('outbox._audit_id_seq', max(id)) FROM outbox._audit;
    INSERT INTO outbox._audit (at, role, actor, action, entry_id, destination, reason)
    SELECT clock_timestamp(), outbox._session_role(),
           actor, action, entry.id, coalesce(destination, d.name), reason
    FROM unnest(entry_ids) AS entry (id)
    LEFT JOIN outbox._message m ON m.id = entry.id
    LEFT JOIN outbox._settings d ON d.id = m.destination_id
    ORDER BY entry.id;
END $$;
