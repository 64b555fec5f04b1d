-- The triggers of both engines. Those set to ENABLE ALWAYS fire on a logical replica too, though
-- one for INSERT statements does so only during the first copy.

-- The native engine caches the contents of these tables, so any change must invalidate its caches.
DO $$
DECLARE
    rules text;
BEGIN
    FOREACH rules IN ARRAY '{_destination, _permission, _subscription}'::text[] LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER invalidate_caches AFTER INSERT OR UPDATE OR DELETE ON outbox.%1$I
             FOR EACH ROW EXECUTE FUNCTION outbox._invalidate_on_change();
             ALTER TABLE outbox.%1$I ENABLE ALWAYS TRIGGER invalidate_caches', rules);
    END LOOP;
END $$;

CREATE TRIGGER invalidate_on_truncate AFTER TRUNCATE ON outbox._subscription
EXECUTE FUNCTION outbox._invalidate_on_change();
ALTER TABLE outbox._subscription ENABLE ALWAYS TRIGGER invalidate_on_truncate;

-- A parallel restore can set the sequences while tables are still loading, so the sequences alone
-- do not show that a restore is running. This trigger treats any insert from outside the outbox as
-- a restore. The native engine's inserts fire no statement trigger.
DO $$
DECLARE
    stored text;
BEGIN
    FOREACH stored IN ARRAY
        '{_destination, _message, _state, _held_key, _held_sequence,
          _ready, _lease, _lane, _parked, _hash, _subscription, _copy,
          _keyed_copy, _superseded, _moved, _key_release, _intent, _endpoint,
          _history}'::text[]
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER announce_restore BEFORE INSERT ON outbox.%1$I
             WHEN (outbox._is_foreign_insert()) EXECUTE FUNCTION outbox._announce_restore();
             ALTER TABLE outbox.%1$I ENABLE ALWAYS TRIGGER announce_restore', stored);
    END LOOP;
END $$;

-- The remaining triggers do not fire on a logical replica, which receives their effects through
-- replication. The last condition keeps this one from firing for a restore's rows.
CREATE TRIGGER note_first_failure BEFORE INSERT ON outbox._state
FOR EACH ROW WHEN (NEW.last_failure IS NOT NULL AND NEW.status <> 'discarded'
                   AND NOT outbox._is_foreign_insert())
EXECUTE FUNCTION outbox._note_failure();

CREATE TRIGGER note_failure BEFORE UPDATE ON outbox._state
FOR EACH ROW WHEN (NEW.last_failure IS DISTINCT FROM OLD.last_failure)
EXECUTE FUNCTION outbox._note_failure();
