CREATE TABLE outbox._key_release (
    entry_id bigint PRIMARY KEY,
    free_at timestamptz NOT NULL
) WITH (vacuum_truncate = off);
COMMENT ON TABLE outbox._key_release IS
    'Private. Reservations that have ended while an application had locked their row of _held_key.';
