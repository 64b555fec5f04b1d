CREATE TRIGGER forget AFTER INSERT OR UPDATE OR DELETE ON outbox._destination EXECUTE FUNCTION outbox._forget_on_change();
-- The library's own inserts fire no statement trigger. These catch a restore under a running relay.
CREATE TRIGGER forget AFTER INSERT ON outbox._ready EXECUTE FUNCTION outbox._forget_on_change();
CREATE TRIGGER forget AFTER INSERT ON outbox._lane EXECUTE FUNCTION outbox._forget_on_change();
CREATE TRIGGER forget AFTER INSERT ON outbox._lease EXECUTE FUNCTION outbox._forget_on_change();
