CREATE FUNCTION outbox.allow(role text, access text, destination text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM outbox._check_permission(role, access, destination);
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE undefined_object USING MESSAGE = format(
            'role "%s" does not exist; give its name as it is spelled, without quotes', role);
    END IF;
    PERFORM outbox._destination_id(destination) WHERE destination IS NOT NULL;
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
    -- A grant that has outlived its row must not keep the role from being confined.
    PERFORM outbox._revoke_unlisted(role, ARRAY['_everywhere_' || access]::name[])
    WHERE destination IS NOT NULL;
END $$;
COMMENT ON FUNCTION outbox.allow IS
    'Makes a role a writer, worker, operator or monitor of one destination, or of all in this '
    'database.';
