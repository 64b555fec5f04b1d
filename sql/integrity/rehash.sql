-- Records this engine's hash function in _hash, unless the table already has a row. The setting
-- noted_hash says that this transaction has written the row.
CREATE FUNCTION outbox._note_hash() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Under SERIALIZABLE, two writers conflict if each reads the empty table and then inserts. So
    -- the table is not read while its size is zero, nor after this transaction has inserted a row.
    IF current_setting('transaction_isolation') = 'serializable'
       AND current_setting('outbox.noted_hash', true) = 'on' THEN
        RETURN;
    ELSIF pg_relation_size('outbox._hash') > 0 THEN
        IF EXISTS (TABLE outbox._hash) THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO outbox._hash (name, installed_at) VALUES (outbox._hash_name(), now());
    PERFORM set_config('outbox.noted_hash', 'on', true);
END $$;

-- The part of _rehash that recomputes lanes. An entry whose row in _message is lost keeps its old
-- lane, so that repair can still find the entry.
CREATE FUNCTION outbox._rehash_lanes() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part record;
BEGIN
    UPDATE outbox._ready r SET lane = outbox._lane_of(m.id, m.key, m.not_before)
    FROM outbox._message m WHERE m.id = outbox._entry_at(r.id) AND r.lane >= 0;
    UPDATE outbox._state s SET lane = outbox._lane_of(m.id, m.key, m.not_before)
    FROM outbox._message m WHERE m.id = s.id AND s.lane >= 0;
    UPDATE outbox._intent i SET lane = outbox._lane_of(m.id, m.key, m.not_before)
    FROM outbox._message m WHERE m.id = i.id AND i.lane >= 0;
    UPDATE outbox._lease SET lanes = ARRAY(
        SELECT coalesce((SELECT outbox._lane_of(m.id, m.key, m.not_before)
                         FROM outbox._message m WHERE m.id = entry.id), entry.lane)
        FROM unnest(ids, lanes) WITH ORDINALITY AS entry (id, lane, place) ORDER BY place);

    DELETE FROM outbox._lane WHERE lane >= 0;
    FOR part IN
        WITH chunk AS (DELETE FROM outbox._parked WHERE lane >= 0 RETURNING *)
        SELECT chunk.destination_id, array_agg(entry.id) AS ids,
               array_agg(CASE WHEN m.id IS NULL THEN chunk.lane
                              ELSE outbox._lane_of(m.id, m.key, m.not_before) END) AS lanes
        FROM chunk CROSS JOIN unnest(chunk.ids) AS position
        CROSS JOIN outbox._entry_at(position) AS entry (id)
        LEFT JOIN outbox._message m ON m.id = entry.id
        GROUP BY 1 ORDER BY 1
    LOOP
        PERFORM outbox._park(part.destination_id, part.lanes, part.ids);
    END LOOP;
END $$;

-- Recomputes all lanes and digests if any were made with the other engine's hash function. Returns
-- whether it had to. Reserved idempotency keys whose entries are gone cannot be recomputed. While
-- any of those is in force, the call fails unless forget_keys is true.
CREATE FUNCTION outbox._rehash(forget_keys boolean) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    outlived record;
BEGIN
    IF NOT EXISTS (TABLE outbox._other_hashes) THEN
        RETURN false;
    END IF;
    PERFORM outbox._require_read_committed(), outbox._require_whole_copy();
    LOCK outbox._message, outbox._lease, outbox._ready, outbox._lane, outbox._parked, outbox._state,
         outbox._held_key, outbox._held_sequence, outbox._hash IN EXCLUSIVE MODE;

    PERFORM outbox._apply_key_releases();
    -- A digest is computed from the key in the entry's row, which retention may have removed.
    WITH gone AS (
        DELETE FROM outbox._held_key k
        WHERE NOT EXISTS (SELECT FROM outbox._message WHERE id = k.entry_id) RETURNING free_at)
    SELECT count(*) AS keys, max(free_at) AS until INTO outlived
    FROM gone WHERE free_at > clock_timestamp();
    IF outlived.keys > 0 AND NOT forget_keys THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            '%s idempotency keys have outlived their entries, so they cannot move to the other '
            'engine. The last expires at %s. Wait until then, or run outbox-relay install '
            'with --forget-keys', outlived.keys, date_trunc('second', outlived.until));
    END IF;
    UPDATE outbox._held_key k SET digest = outbox._key_digest(m.destination_id, m.idempotency_key)
    FROM outbox._message m WHERE m.id = k.entry_id;
    UPDATE outbox._held_sequence s
    SET digest = outbox._sequence_digest(m.destination_id, m.topic, m.key, m.sequence_no)
    FROM outbox._message m WHERE m.id = s.entry_id;
    PERFORM outbox._rehash_lanes();

    -- Carry installed_at over to the new row. _problems_of_former_roles uses it to tell whether a
    -- dump from before 0.3.0 was restored.
    INSERT INTO outbox._hash (name, installed_at)
    SELECT outbox._hash_name(),
           CASE WHEN count(installed_at) = count(*) THEN min(installed_at) END
    FROM outbox._hash;
    DELETE FROM outbox._hash WHERE name <> outbox._hash_name();
    PERFORM outbox._invalidate_caches();
    RETURN true;
END $$;
