-- Checks the arguments of allow and disallow.
CREATE FUNCTION outbox._check_permission(role text, access text, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_read_committed(), outbox._require_text('role', role, 63),
            outbox._require('access', access);
    IF access NOT IN ('writer', 'worker', 'operator', 'monitor') THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('access must be writer, worker, operator or monitor, not %L', left(access, 80));
    ELSIF destination IS NOT NULL THEN
        RAISE feature_not_supported USING MESSAGE =
            'a role cannot be confined to one destination; leave destination out';
    END IF;
END $$;
