-- The one reading of an interval: a day has 24 hours, a month 30 days and a year 365.25 days.
--
-- PostgreSQL compares intervals as if a year had 360 days, and adds them to a time by the calendar.
-- So an interval that mixes years and days could pass a check as one length and be used as another.
CREATE FUNCTION outbox._duration(span interval) RETURNS interval LANGUAGE sql IMMUTABLE AS $$
SELECT make_interval(secs => extract(epoch FROM span))
$$;

-- By the wall clock, with 24-hour days in every time zone.
CREATE FUNCTION outbox._from_now(span interval) RETURNS timestamptz LANGUAGE sql AS $$
SELECT clock_timestamp() + outbox._duration(span)
$$;
