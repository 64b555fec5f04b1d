-- "outbox-relay run --stdout" prints entries and marks them done, so a broker never gets them. That
-- suits a developer's database, and would lose entries in any other.
--
-- The naive guard refuses a destination that a worker has served lately. But a printing relay is a
-- worker too, so a developer could not even restart it. Therefore a printing relay says every
-- second that it prints, and only what happened after its last word counts as a real sink's work.

-- When a worker last asked for the destination's entries or delivered one.
CREATE FUNCTION outbox._last_served(for_destination int) RETURNS timestamptz LANGUAGE sql AS $$
SELECT greatest(
    outbox._polled_at(for_destination),
    -- A restart of the server forgets the polls, but not the receipts. A receipt of discarded
    -- entries does not count, since cancel and replace write those too.
    (SELECT settled_at FROM outbox._receipt r
     WHERE destination_id = for_destination AND NOT EXISTS (
         SELECT FROM outbox._state s
         WHERE s.id BETWEEN r.bucket << 6 AND (r.bucket << 6) + 63
           AND (r.mask >> (s.id & 63)::int) & 1 = 1 AND s.status = 'discarded')
     ORDER BY settled_at DESC LIMIT 1))
$$;

CREATE FUNCTION outbox.begin_printing(destination text, force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Long enough that a relay which has been down since Friday still counts on Monday.
    lately CONSTANT interval := '7 days';
    -- A printing relay may still poll and settle for a moment after its last word.
    stopping CONSTANT interval := '10 seconds';
    printed_id int :=
        outbox._managed_destination(outbox._session_role(), 'begin_printing', destination);
    served_at timestamptz := outbox._last_served(printed_id);
    printed_until timestamptz :=
        (SELECT printed_at + stopping FROM outbox._printing WHERE destination_id = printed_id);
    has_real_sink boolean := served_at > greatest(clock_timestamp() - lately, printed_until);
BEGIN
    IF has_real_sink AND force IS NOT TRUE THEN
        RAISE object_in_use USING MESSAGE = format(
            'a real sink has served "%s" as recently as %s, and would never get the entries that '
            'are printed; use "outbox-relay tail" to watch them, or --force to print them anyway',
            destination, date_trunc('second', served_at));
    END IF;
    -- The real sink may still be at work beside a relay that was forced. So that relay's word
    -- excuses nothing, and the next one must be forced too.
    INSERT INTO outbox._printing
    VALUES (printed_id, CASE WHEN has_real_sink IS NOT TRUE THEN clock_timestamp() END)
    ON CONFLICT (destination_id) DO UPDATE SET printed_at = excluded.printed_at;
END $$;
COMMENT ON FUNCTION outbox.begin_printing IS
    'Says that a worker prints the destination''s entries. Refused if a real sink has served it '
    'lately.';

CREATE FUNCTION outbox.keep_printing(destination text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    printed_id int :=
        outbox._managed_destination(outbox._session_role(), 'keep_printing', destination);
BEGIN
    -- Without a row, this may be another database than the one in which the printing began.
    UPDATE outbox._printing SET printed_at = clock_timestamp()
    WHERE destination_id = printed_id AND printed_at IS NOT NULL;
    RETURN FOUND;
END $$;
COMMENT ON FUNCTION outbox.keep_printing IS
    'Says that a worker still prints. Returns false if a real sink has taken over.';

CREATE FUNCTION outbox.end_printing(destination text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    printed_id int :=
        outbox._managed_destination(outbox._session_role(), 'end_printing', destination);
BEGIN
    UPDATE outbox._printing SET printed_at = NULL
    WHERE destination_id = printed_id AND printed_at IS NOT NULL;
END $$;
COMMENT ON FUNCTION outbox.end_printing IS
    'Says that a real sink serves the destination from now on, so whoever prints it must stop.';
