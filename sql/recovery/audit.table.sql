CREATE TABLE outbox._audit (
    id bigserial PRIMARY KEY,
    at timestamptz NOT NULL,
    entry_id bigint,
    role text NOT NULL,
    actor text,
    action text NOT NULL,
    destination text,
    reason text
);
COMMENT ON TABLE outbox._audit IS 'Private. What operators did.';
CREATE INDEX _audit_entry ON outbox._audit (entry_id);
