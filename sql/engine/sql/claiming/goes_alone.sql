-- An entry whose lease has expired this often may be what kills its workers.
CREATE FUNCTION outbox._goes_alone(expiries int) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
SELECT (expiries >= 2) IS TRUE
$$;
