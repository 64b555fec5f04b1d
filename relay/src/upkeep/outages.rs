//! Tells the database which destinations do not answer.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use outbox_database::Database;

const OUTAGE_LOOK: Duration = Duration::from_millis(500);
/// How often the report of a lasting outage is renewed. A relay whose sink could not be opened
/// makes no claims, so only this report shows that it is running. After 8 s without either,
/// `outbox.stats` would show the destination as `unserved` instead of `down`.
const OUTAGE_RENEWAL: Duration = Duration::from_secs(3);

/// Reports each outage when it starts, at intervals while it lasts, and when it ends. Nothing is
/// written while every destination is up.
pub async fn report_outages(
    database: &Database,
    worker: &str,
    outages: impl Fn() -> BTreeMap<String, String>,
) {
    let (mut reported, mut reported_at) = (BTreeMap::<String, String>::new(), Instant::now());
    loop {
        tokio::time::sleep(OUTAGE_LOOK).await;
        let outages = outages();
        if outages.keys().eq(reported.keys())
            && (outages.is_empty() || reported_at.elapsed() < OUTAGE_RENEWAL)
        {
            continue;
        }
        let ended = reported
            .keys()
            .filter(|name| !outages.contains_key(*name))
            .map(|name| (name.as_str(), None));
        let report: Vec<_> = outages
            .iter()
            .map(|(name, reason)| (name.as_str(), Some(reason.as_str())))
            .chain(ended)
            .collect();
        match database.report_outages(worker, &report).await {
            Ok(()) => (reported, reported_at) = (outages, Instant::now()),
            Err(error) => tracing::debug!(
                error = format!("{error:#}"),
                "cannot report an outage; trying again"
            ),
        }
    }
}
