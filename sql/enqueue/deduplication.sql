-- Deduplication, from end to end.
--
-- A writer that repeats an operation must not enqueue its entry twice. Two optional arguments of
-- enqueue guard against that:
--
-- - idempotency_key is unique within a destination. A duplicate is dropped: enqueue stores nothing
--   and returns NULL.
-- - sequence_no is unique within a destination, topic and key. A duplicate is an error: enqueue
--   raises unique_violation.
--
-- 1. Reserving. enqueue hashes the value, with its scope, to a 128-bit digest. It inserts the
--    digest and the entry's id into _held_key or _held_sequence, where the digest is the primary
--    key. A conflict means that another entry has reserved the value. If a running transaction is
--    reserving or freeing the same digest, enqueue waits for that transaction's outcome.
-- 2. Delivery. When the entry is done, _finish frees its idempotency key. If the destination has a
--    dedup_window, _finish instead sets free_at to the end of that window. After free_at, the next
--    enqueue with the key takes the reservation over, or housekeep deletes the row. The window may
--    outlast the entry itself. A sequence number stays reserved until retention removes the entry.
-- 3. Giving up. Blocking, discarding or purging an entry frees both values at once, through
--    _free_keys below. The application can then enqueue the operation again.
-- 4. Reopening. If a blocked entry's idempotency key is also on an open or done entry of the same
--    destination, that entry is its "twin". Unless forced, reopen leaves an entry with a twin
--    blocked, since the operation would be sent twice. A reopened entry reserves its sequence
--    number again if the number is free. It does not reserve its idempotency key again.
--
-- replace and cancel use the reservation to find the open entry with an idempotency key, and
-- replace moves the reservation to its new entry. Copies (from a subscription, backfill or replay)
-- neither check nor reserve anything. Delivery is still at least once, so consumers need
-- deduplication of their own; sql/inbox/ provides it.
--
-- Shared by both engines:
--   The two tables        sql/enqueue/entry.table.sql
--   Delivery              _finish in sql/lease/ack.sql
--   Blocking, discarding  sql/retry/blocking.sql, sql/recovery/discard.sql
--   Removal               sql/retention/: remove_settled.sql, housekeep.sql and remove_keys.sql
--   Twins                 sql/monitoring/blocked.view.sql, sql/recovery/reopen.sql
--   replace and cancel    sql/replace/, starting with take_key.sql and release_keys.sql
--   Changing the engine   sql/integrity/rehash.sql, since the engines hash differently
-- The SQL engine:
--   The caller            _enqueue in sql/engine/plpgsql/enqueue/enqueue.sql
--   Reserving             sql/engine/plpgsql/enqueue/deduplication.sql
--   Digests (SHA-256)     sql/engine/interface/hashes.sql
-- The native engine:
--   The caller            outbox_ext/src/enqueue.rs
--   Reserving             outbox_ext/src/reserve.rs
--   Digests (BLAKE3)      outbox_ext/src/digest.rs
--   Delivery              outbox_ext/src/finish.rs, which leaves a lease with reserved
--                         idempotency keys to _finish

-- Frees the idempotency keys and sequence numbers that these entries have reserved.
CREATE FUNCTION outbox._free_keys(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._release_keys(entry_ids, NULL);
    DELETE FROM outbox._held_sequence WHERE entry_id = ANY (entry_ids);
END $$;
