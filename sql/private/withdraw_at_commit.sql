-- The trigger around _apply_withdrawals.
CREATE FUNCTION outbox._withdraw_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._apply_withdrawals(NEW.lease_id);
    RETURN NULL;
END $$;
