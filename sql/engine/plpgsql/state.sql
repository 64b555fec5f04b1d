-- What the SQL engine keeps in place of shared memory. docs/internals/design.md says how it is used.

-- While the extension is replaced by this engine, a call into the library of 0.1.0 may be waiting
-- for a lock. That call must fail when it resumes, and not go on with the native engine's hash. The
-- library opens these indexes by name, so renaming them makes it fail.
ALTER INDEX outbox._destination_pkey RENAME TO _destination_name;
ALTER INDEX outbox._lease_order RENAME TO _lease_number;

CREATE SEQUENCE outbox._epoch;

CREATE SEQUENCE outbox._high_water MINVALUE 0;

-- Unlogged, so that an idle relay causes no flush and nothing to replicate.
CREATE UNLOGGED TABLE outbox._poll (
    destination_id int PRIMARY KEY,
    at timestamptz NOT NULL
);
COMMENT ON TABLE outbox._poll IS 'Private. About when a worker last asked for each destination.';
