-- Whether an entry was replaced while leased. If such an entry leaves its lease undelivered, it is
-- discarded, and never retried or blocked.
CREATE FUNCTION outbox._is_superseded(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM outbox._superseded WHERE id = entry_id);
END $$;

-- Discards open entries for replace. One that _take_back cannot get may be on its way to the sink,
-- so it is only marked in _superseded. _hand_back discards a marked entry if it leaves its lease
-- undelivered. Workers cannot see the mark until it is committed, so the entry also gets an intent.
CREATE FUNCTION outbox._supersede(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    FOR entry IN
        SELECT id, destination_id, outbox._lane_of(id, key, not_before) AS lane FROM outbox._message
        WHERE id = ANY (ARRAY(SELECT id FROM outbox.entries
                              WHERE id = ANY (entry_ids) AND status = 'open'))
    LOOP
        CONTINUE WHEN outbox._take_back(entry.id) OR outbox._is_superseded(entry.id);
        INSERT INTO outbox._superseded VALUES (entry.id);
        INSERT INTO outbox._intent (id, lane, destination_id, action)
        VALUES (entry.id, entry.lane, entry.destination_id, 'supersede');
        PERFORM outbox._release_keys(ARRAY[entry.id], NULL), outbox._wake(entry.destination_id);
    END LOOP;
END $$;
