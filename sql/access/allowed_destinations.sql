-- Returns the names of the destinations for which a role may use any of the functions or views in
-- "used". NULL means all destinations. Raises an error if the role is allowed none. So a plain
-- GRANT on a public function, without outbox.allow, gives no access.
CREATE FUNCTION outbox._allowed_destinations(caller name, used name[]) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- These reach nothing but endpoints, whoever uses them.
    only_endpoints CONSTANT name[] := '{set_endpoint, remove_endpoint, endpoints, endpoint_entries}';
    kinds text[];
    everywhere text[];
    allowed text[];
BEGIN
    -- Here current_user is the outbox's owner.
    IF pg_has_role(caller, current_user, 'USAGE') THEN
        RETURN NULL;
    END IF;
    kinds := ARRAY(SELECT access FROM outbox._rights()
                   WHERE objects && used AND access NOT IN ('owner', 'public'));
    everywhere := ARRAY(
        SELECT access FROM unnest(kinds) AS access
        WHERE has_function_privilege(caller, format('outbox._everywhere_%s()', access), 'EXECUTE'));
    IF everywhere <> '{}' AND (everywhere <> '{endpoints}' OR used <@ only_endpoints) THEN
        RETURN NULL;
    END IF;
    -- A member of pg_read_all_data can read the tables behind a view anyway.
    IF pg_has_role(caller, 'pg_read_all_data', 'USAGE')
       AND to_regclass('outbox.' || quote_ident(used[1])) IS NOT NULL THEN
        RETURN NULL;
    END IF;
    allowed := ARRAY(SELECT destination FROM outbox._allowed
                     WHERE access = ANY (kinds) AND pg_has_role(caller, holder, 'USAGE')
                       -- Here an empty name stands for all endpoints, not for all destinations.
                       AND (access, destination) <> ('endpoints', ''));
    IF everywhere = '{endpoints}' THEN
        allowed := allowed || ARRAY(SELECT name FROM outbox._destination
                                    WHERE is_endpoint AND NOT dropped);
    ELSIF allowed = '{}' THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'role "%s" has no access to outbox.%s; the outbox''s owner can give it with '
            'outbox.allow', caller, used[1]);
    END IF;
    RETURN CASE WHEN '' <> ALL (allowed) THEN allowed END;
END $$;

-- Raises an error unless the role may use the function "used" for this destination. The role is
-- "caller", or by default the session's role. A NULL destination requires access to all
-- destinations.
CREATE FUNCTION outbox._require_reach(used name, destination text, caller name DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role name := coalesce(caller, outbox._session_role());
    allowed text[] := outbox._allowed_destinations(role, ARRAY[used]);
BEGIN
    IF allowed IS NOT NULL AND (destination = ANY (allowed)) IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'role "%s" may not use outbox.%s for %s; the outbox''s owner can change that with '
            'outbox.allow', role, used,
            coalesce('destination "' || left(destination, 80) || '"', 'all destinations'));
    END IF;
END $$;

-- Refuses a caller who may not use an application's function for the destination.
CREATE FUNCTION outbox._require_writer(caller name, used name, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_reach(used, destination, outbox._entitled(caller, used));
END $$;

-- Returns an array, indexed by destination id, that is true for each destination that the caller is
-- not allowed. Returns NULL if the caller is allowed all destinations.
--
-- A view must drop hidden rows before any condition of the caller's runs, because an error in that
-- condition could print a hidden row. A security_barrier view would ensure that, but could not be
-- joined efficiently by id. Instead the views filter with a subscript of this array. The planner
-- runs the cheapest condition first, and it takes a subscript to cost nothing.
CREATE FUNCTION outbox._hidden_destinations(caller name, used name[]) RETURNS boolean[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    allowed text[] := outbox._allowed_destinations(caller, used);
    hidden boolean[];
    shown int;
BEGIN
    IF allowed IS NOT NULL THEN
        hidden := array_fill(true, ARRAY[(SELECT max(id) + 1 FROM outbox._settings)], '{0}');
        FOR shown IN SELECT id FROM outbox._settings WHERE name = ANY (allowed) LOOP
            hidden[shown] := false;
        END LOOP;
    END IF;
    RETURN hidden;
END $$;

-- Filters the ids down to the entries on which the caller may use the function "used".
CREATE FUNCTION outbox._allowed_ids(caller name, used name, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    hidden boolean[] := outbox._hidden_destinations(outbox._entitled(caller, used), ARRAY[used]);
BEGIN
    IF hidden IS NULL THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(SELECT id FROM outbox._message
                 WHERE id = ANY (ids) AND NOT hidden[destination_id]);
END $$;
