-- Checks the arguments of allow and disallow.
CREATE FUNCTION outbox._check_permission(role text, access text, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_read_committed(), outbox._require_text('role', role, 63),
            outbox._require('access', access),
            outbox._require_text('destination', coalesce(destination, 'all'), 255);
    IF access NOT IN ('writer', 'worker', 'operator', 'monitor', 'endpoints') THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'access must be writer, worker, operator, monitor or endpoints, not %L',
            left(access, 80));
    END IF;
END $$;

CREATE FUNCTION outbox.allow(role text, access text, destination text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM outbox._check_permission(role, access, destination);
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE undefined_object USING MESSAGE = format(
            'role "%s" does not exist; give its name as it is spelled, without quotes', role);
    END IF;
    PERFORM outbox._destination_id(destination) WHERE destination IS NOT NULL;
    PERFORM outbox._endpoint_id(destination) WHERE destination IS NOT NULL AND access = 'endpoints';
    PERFORM outbox._follow_renames();
    INSERT INTO outbox._permission (role, access, destination, role_oid, cluster_id)
    VALUES (role, access, coalesce(destination, ''), to_regrole(quote_ident(role)),
            (pg_control_system()).system_identifier)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        PERFORM outbox._write_audit('allow', format('%s as %s', role, access), NULL,
                               ARRAY[NULL::bigint], destination);
    END IF;
    PERFORM outbox._repair_rights();
    -- A role with the grant on an _everywhere_ function is allowed all destinations. Revoke that
    -- grant if no row of _permission accounts for it, or the role would not be confined.
    PERFORM outbox._revoke_unlisted(role, ARRAY['_everywhere_' || access]::name[])
    WHERE destination IS NOT NULL;
END $$;
COMMENT ON FUNCTION outbox.allow IS
    'Gives a role one kind of access to one destination, or to all in this database.';

CREATE FUNCTION outbox.disallow(role text, access text, destination text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    PERFORM outbox._check_permission(role, access, destination);
    PERFORM outbox._follow_renames();
    DELETE FROM outbox._permission p
    WHERE (p.role, p.access, p.destination) = (role, access, coalesce(destination, ''));
    -- Revoke even if no row was deleted, since a test cleaner may have emptied _permission. Grants
    -- that the role needs for another kind of access stay.
    PERFORM outbox._revoke_unlisted(role, rights.objects)
    FROM outbox._rights() rights WHERE rights.access IN (access, 'owner');
    PERFORM outbox._write_audit('disallow', format('%s as %s', role, access), NULL,
                                ARRAY[NULL::bigint], destination);
END $$;
COMMENT ON FUNCTION outbox.disallow IS 'Takes back what allow has given.';
