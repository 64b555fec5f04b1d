-- By a destination's id, whether it is out of reach. NULL if none is.
--
-- A view that is a security_barrier could not be joined by id. Instead the views filter with a
-- subscript of this array. That costs the planner nothing, so it runs before any condition of the
-- caller's, which could otherwise print a row that it is then denied.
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
