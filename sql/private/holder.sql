-- The role that a row of _permission stands for now. NULL if there is none.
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
