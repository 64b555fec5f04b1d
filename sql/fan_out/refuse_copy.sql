-- Blocks a copy that this transaction has made, and takes no lock that another transaction can
-- have.
--
-- A blocked copy that holds its key belongs in its lane, which an application may not lock. So the
-- copy stays in _ready, and an intent has the next claim park it. That claim also reads the policy
-- again, in case an operator is changing it now.
CREATE FUNCTION outbox._refuse_copy(
    for_destination int, entry_id bigint, entry_lane bigint, reason text
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._lock_for_writing(), outbox._add_states(ARRAY[entry_id]);
    IF NOT outbox._mark_blocked(entry_id, 'permanent', reason)
       AND outbox._remove_from_ready(for_destination, ARRAY[entry_id]) = '{}' THEN
        -- The copy has a not_before, and so a lane of its own.
        PERFORM outbox._unpark(for_destination, ARRAY[entry_lane], ARRAY[entry_id]);
    END IF;
    IF entry_lane >= 0 THEN
        INSERT INTO outbox._intent (id, lane, destination_id, action)
        VALUES (entry_id, entry_lane, for_destination, 'refuse');
    END IF;
END $$;

CREATE FUNCTION outbox._refuse_large_copy(copy outbox._message, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._refuse_copy(
        copy.destination_id, copy.id, outbox._lane_of(copy.id, copy.key, copy.not_before),
        format('the payload is %s bytes, and max_payload_bytes here is %s',
               octet_length(copy.body), most_bytes));
END $$;
