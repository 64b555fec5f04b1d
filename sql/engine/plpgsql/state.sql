-- What the SQL engine keeps in place of shared memory. docs/design.md says how it is used.

-- A call into the library of 0.1.0 may be waiting while the engine changes. It must fail then, and
-- not go on with its own hash, so it finds these gone.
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
