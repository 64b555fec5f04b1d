DO $$
DECLARE
    missing text;
    object record;
BEGIN
    FOR missing IN
        SELECT role FROM unnest('{outbox_writer,outbox_worker,outbox_operator,outbox_monitor}'::text[]) AS role
        WHERE to_regrole(role) IS NULL
    LOOP
        BEGIN
            EXECUTE format('CREATE ROLE %I NOLOGIN', missing);
        EXCEPTION WHEN duplicate_object OR unique_violation THEN
            NULL;  -- Another database is installing the extension at the same moment.
        END;
    END LOOP;

    -- PUBLIC's right to execute goes, and so does whatever ALTER DEFAULT PRIVILEGES has handed out.
    FOR object IN
        SELECT DISTINCT o.kind, o.name, CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END AS grantee
        FROM (SELECT 'FUNCTION', oid, oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)), proowner FROM pg_proc
              UNION ALL
              SELECT 'TABLE', oid, oid::regclass::text, relacl, relowner FROM pg_class) o (kind, oid, name, acl, owner)
        JOIN pg_depend d ON d.objid = o.oid AND d.deptype = 'e'
        JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'outbox',
        aclexplode(o.acl) acl
        WHERE acl.grantee <> o.owner
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM %s', object.kind, object.name, object.grantee);
    END LOOP;
END $$;

GRANT USAGE ON SCHEMA outbox TO outbox_writer, outbox_worker, outbox_operator, outbox_monitor;

GRANT EXECUTE ON FUNCTION
    outbox.enqueue, outbox.enqueue_bytes, outbox.receive, outbox.begin_request, outbox.finish_request,
    outbox.adopt, outbox.unadopt
TO outbox_writer;

GRANT EXECUTE ON FUNCTION
    outbox.claim, outbox.wait, outbox.ack, outbox.fail, outbox.postpone, outbox.block, outbox.release, outbox.defer,
    outbox.extend, outbox.report_blocks, outbox.housekeep
TO outbox_worker;

GRANT EXECUTE ON FUNCTION
    outbox.create_destination, outbox.configure, outbox.drop_destination, outbox.reopen, outbox.discard, outbox.erase,
    outbox.replay, outbox.set_aside, outbox.housekeep
TO outbox_operator;

GRANT EXECUTE ON FUNCTION outbox.last_polled TO outbox_worker, outbox_operator;

GRANT SELECT ON outbox.entries, outbox.pending, outbox.blocked, outbox.activity, outbox.audit TO outbox_operator;
GRANT SELECT ON outbox.stats, outbox.destinations TO outbox_monitor, outbox_worker, outbox_operator;
