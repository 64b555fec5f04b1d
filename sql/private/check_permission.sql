-- Checks the arguments of allow and disallow.
CREATE FUNCTION outbox._check_permission(role text, access text, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_read_committed(), outbox._require_text('role', role, 63),
            outbox._require('access', access),
            outbox._require_text('destination', coalesce(destination, 'all'), 255);
    IF access NOT IN ('writer', 'worker', 'operator', 'monitor') THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('access must be writer, worker, operator or monitor, not %L', left(access, 80));
    END IF;
END $$;
