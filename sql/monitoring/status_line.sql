-- Removes the sink's answer from a failure's reason, and keeps the status before it. The answer may
-- echo the payload, so only roles that may read payloads should see it. Reasons have forms such as
-- "HTTP 422 Unprocessable Entity: <answer>" and "SQS: InvalidMessageContents: <answer>".
CREATE FUNCTION outbox.status_line(reason text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(reason COLLATE "C", '(HTTP [0-9]{3}[^:]*|SQS: [A-Z][^: ]*): .*', $$\1$$)
       COLLATE "default";
COMMENT ON FUNCTION outbox.status_line IS
    'A failure''s reason without the destination''s answer, for those who may not read payloads.';
