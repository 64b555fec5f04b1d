-- Returns the oid of the role that a row of _permission refers to, or NULL if no such role exists.
-- In the cluster that wrote the row, the stored oid takes precedence, so a renamed role keeps its
-- access. Otherwise the role is found by name.
CREATE FUNCTION outbox._holder(role text, role_oid oid, cluster_id bigint) RETURNS oid
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named oid := to_regrole(quote_ident(role));
BEGIN
    IF named = role_oid THEN
        RETURN named;
    END IF;
    RETURN coalesce((SELECT oid FROM pg_roles, pg_control_system()
                     WHERE oid = role_oid AND system_identifier = cluster_id), named);
END $$;

-- Locks _permission, and updates each row to its role's current name and oid. Returns whether any
-- name has changed.
CREATE FUNCTION outbox._follow_renames() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    this_cluster bigint := (pg_control_system()).system_identifier;
    stale outbox._permission[];
BEGIN
    -- The lock makes callers take turns, since PostgreSQL fails concurrent GRANTs on one object.
    LOCK outbox._permission IN EXCLUSIVE MODE;
    -- Delete and insert, because an UPDATE would fail if the same row exists under the new name.
    WITH gone AS (
        DELETE FROM outbox._permission p
        WHERE outbox._holder(role, role_oid, cluster_id) IS NOT NULL
          AND (role_oid = to_regrole(quote_ident(role)) AND cluster_id = this_cluster) IS NOT TRUE
        RETURNING p)
    SELECT array_agg(p) INTO stale FROM gone;
    INSERT INTO outbox._permission (role, access, destination, role_oid, cluster_id)
    SELECT pg_get_userbyid(holder), access, destination, holder, this_cluster
    FROM unnest(stale), outbox._holder(role, role_oid, cluster_id) AS holder
    ON CONFLICT DO NOTHING;
    RETURN EXISTS (SELECT FROM unnest(stale)
                   WHERE role <> pg_get_userbyid(outbox._holder(role, role_oid, cluster_id)));
END $$;
