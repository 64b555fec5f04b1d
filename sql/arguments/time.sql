-- Converts an interval to a fixed length: a day has 24 hours, a month 30 days and a year 365.25
-- days.
--
-- PostgreSQL compares intervals as if a year had 360 days, but adds them to a time by the calendar.
-- An interval that mixes years and days could therefore pass a check as one length and be used as
-- another. Checking and using the converted length avoids that.
CREATE FUNCTION outbox._duration(span interval) RETURNS interval LANGUAGE sql IMMUTABLE AS $$
SELECT make_interval(secs => extract(epoch FROM span))
$$;

-- The wall-clock time plus an interval. A day counts as 24 hours in every time zone.
CREATE FUNCTION outbox._from_now(span interval) RETURNS timestamptz LANGUAGE sql AS $$
SELECT clock_timestamp() + outbox._duration(span)
$$;
