CREATE TABLE outbox._printing (
    destination_id int PRIMARY KEY,
    -- When a relay last said that it prints. NULL once a relay with a real sink has taken over, or
    -- if the printing was forced beside one.
    printed_at timestamptz
);
COMMENT ON TABLE outbox._printing IS
    'Private. The destinations that "outbox-relay run --stdout" has served.';
