CREATE VIEW outbox._restore AS SELECT;
COMMENT ON VIEW outbox._restore IS 'Private. Only something to lock, for whoever loads rows.';

CREATE VIEW outbox._sequences AS
SELECT sequence, drawn, stored
FROM (VALUES
    ('outbox._message_id_seq',
     (SELECT last_value - (NOT is_called)::int FROM outbox._message_id_seq),
     greatest((SELECT max(id) FROM outbox._message),
              (SELECT max(id) FROM outbox._queue),
              (SELECT max(id) FROM outbox._state),
              (SELECT max(id) FROM outbox._copy),
              (SELECT max(id) FROM outbox._intent),
              (SELECT max(position) FROM outbox._moved),
              (SELECT max(last_id) FROM outbox._history),
              (SELECT max(first_id) FROM outbox._lane),
              (SELECT max(entry_id) FROM outbox._held_key),
              (SELECT max(entry_id) FROM outbox._held_sequence),
              (SELECT max(entry_id) FROM outbox._key_release),
              (SELECT max(entry_id) FROM outbox._audit),
              (SELECT max((bucket << 6) + 64 - position(B'1' IN mask::bit(64))) FROM outbox._receipt
               WHERE bucket = (SELECT max(bucket) FROM outbox._receipt)))),
    ('outbox._destination_id_seq',
     (SELECT last_value - (NOT is_called)::int FROM outbox._destination_id_seq),
     (SELECT max(id) FROM outbox._destination)),
    ('outbox._audit_id_seq',
     (SELECT last_value - (NOT is_called)::int FROM outbox._audit_id_seq),
     (SELECT max(id) FROM outbox._audit))
) known (sequence, drawn, stored);
COMMENT ON VIEW outbox._sequences IS
    'Private. How far each sequence has got, and the highest of its values that a row holds.';

CREATE VIEW outbox._other_hashes AS
SELECT name FROM outbox._hash
UNION
SELECT 'blake3' WHERE NOT EXISTS (TABLE outbox._hash)
                  AND (EXISTS (TABLE outbox._message) OR EXISTS (TABLE outbox._held_key))
EXCEPT
SELECT outbox._hash_name();
COMMENT ON VIEW outbox._other_hashes IS 'Private. Hashes in the data that this engine cannot make.';

CREATE VIEW outbox._is_behind AS
SELECT EXISTS (SELECT FROM outbox._message WHERE id > drawn)
       OR EXISTS (SELECT FROM outbox._moved WHERE position > drawn) AS is_behind
FROM (SELECT last_value - (NOT is_called)::int AS drawn FROM outbox._message_id_seq) sequence;
COMMENT ON VIEW outbox._is_behind IS
    'Private. Whether the sequence of entry ids would hand out a stored id or position again.';
