CREATE TABLE outbox._inbox (
    digest bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    consumer text NOT NULL  -- so that one consumer's rows can be told apart
);
COMMENT ON TABLE outbox._inbox IS 'Private. The messages that consumers have received.';
CREATE INDEX _inbox_age ON outbox._inbox (expires_at);

CREATE TABLE outbox._request (
    digest bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    scope text NOT NULL,
    fingerprint text,
    response jsonb  -- NULL until finish_request
);
COMMENT ON TABLE outbox._request IS 'Private. Requests that were begun, with their responses.';
CREATE INDEX _request_age ON outbox._request (expires_at);
