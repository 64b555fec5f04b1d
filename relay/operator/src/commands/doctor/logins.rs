//! Finds logins that have access to the outbox without `outbox.allow`. Some managed PostgreSQL
//! providers give such rights to every new login.

use anyhow::Result;

use super::Report;
use crate::Outbox;

/// Superusers and the owners themselves are expected to have access, so the query leaves them out.
const LOGINS: &str = "
    SELECT string_agg(quote_ident(login.rolname), ', ' ORDER BY login.rolname), how
    FROM pg_namespace n
    JOIN pg_class entries ON relnamespace = n.oid AND relname = '_message'
    JOIN pg_roles owner ON owner.oid = nspowner
    JOIN pg_database ON datname = current_database(),
    LATERAL (SELECT CASE WHEN owner.rolsuper THEN datdba ELSE nspowner END AS all_rights) given,
    pg_roles login,
    LATERAL (SELECT CASE
        WHEN pg_has_role(login.oid, all_rights, 'MEMBER')
        THEN format('every right, through the role %s', all_rights::regrole)
        WHEN has_table_privilege(login.oid, entries.oid, 'SELECT')
        THEN 'all payloads, through a right on the tables' END AS how) found
    WHERE nspname = 'outbox' AND login.rolcanlogin AND NOT login.rolsuper
      AND login.oid <> all_rights AND how IS NOT NULL
    GROUP BY how ORDER BY how";

pub async fn examine(report: &mut Report, database: &Outbox) -> Result<()> {
    for row in database.query(LOGINS, &[]).await? {
        let (logins, how): (&str, &str) = (row.get(0), row.get(1));
        report.warning(
            "logins",
            format!("without outbox.allow, {logins} can reach {how}"),
            "If that is not meant, revoke the membership or the right, and allow what is needed.",
        );
    }
    Ok(())
}
