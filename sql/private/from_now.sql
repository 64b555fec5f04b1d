-- By the wall clock, with 24-hour days in every time zone.
CREATE FUNCTION outbox._from_now(span interval) RETURNS timestamptz LANGUAGE sql
RETURN clock_timestamp() + outbox._duration(span);
