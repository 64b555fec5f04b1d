//! Watches the server's locks for any deadlock, and for a wait that promise 5 forbids.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::pace::Pace;
use crate::harness::{Session, pause};

// Each connection is recognised by its `application_name`.
pub const APPLICATION: &str = "application";
/// Its calls share idempotency keys with earlier entries, and may wait for those keys.
pub const REPLACING_APPLICATION: &str = "application_that_replaces";
/// Its changes to an endpoint may wait for a relay that is disabling the endpoint.
pub const SERVICE: &str = "application_with_endpoints";
pub const OPERATOR: &str = "operator";

/// Locks on whole tables are left out, because maintenance takes those. A prepared transaction has no
/// process, and only applications prepare. A wait for a row shows the row's table in a lock of the
/// type `tuple`, unless the waiter is inserting into a unique index.
const FORBIDDEN: &str = "
    WITH locks AS MATERIALIZED (
        SELECT l.*, (locktype, transactionid, classid, objid, objsubid)::text AS tag,
               CASE WHEN l.pid IS NULL THEN 'application' ELSE application_name END AS party
        FROM pg_locks l LEFT JOIN pg_stat_activity USING (pid))
    SELECT format('%s_waits_for_%s:%s:%s', waiter.party, holder.party, waiter.locktype, tuple.relation::regclass)
    FROM locks waiter
    JOIN locks holder ON holder.granted AND holder.tag = waiter.tag AND holder.pid IS DISTINCT FROM waiter.pid
                     AND 'ExclusiveLock' IN (waiter.mode, holder.mode)
    LEFT JOIN locks tuple ON tuple.pid = waiter.pid AND tuple.locktype = 'tuple'
    WHERE NOT waiter.granted AND waiter.locktype IN ('transactionid', 'advisory')
      AND CASE WHEN waiter.party ^@ 'outbox-relay' THEN holder.party ^@ 'application'
               WHEN waiter.party ^@ 'application' AND holder.party ~ '^(outbox-relay|operator)'
               THEN waiter.party = 'application' OR waiter.locktype = 'advisory'
                    OR tuple.relation <> CASE waiter.party WHEN 'application_with_endpoints'
                                         THEN 'outbox._destination' ELSE 'outbox._held_key' END::regclass END
    UNION
    SELECT 'deadlock' FROM pg_stat_database WHERE datname = current_database() AND deadlocks > 0";

/// Looks twenty times a second until the writers have finished, and returns what it saw.
pub async fn watch(url: String, pace: Arc<Pace>) -> BTreeSet<String> {
    let (mut session, mut seen) = (Session::reconnect(&url).await, BTreeSet::new());
    while !pace.finished.load(SeqCst) {
        match session.attempt(FORBIDDEN).await {
            Ok(waits) => seen.extend(waits.split_whitespace().map(String::from)),
            Err(error) => {
                super::writer::assert_is_from_a_crash(&error);
                session = Session::reconnect(&url).await;
            }
        }
        pause(50).await;
    }
    seen
}
