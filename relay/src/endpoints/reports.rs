//! Tells the database how the calls to each endpoint have gone. The database decides what follows.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use outbox_database::{Calls, Database, Revision, is_not_allowed};

const BETWEEN_REPORTS: Duration = Duration::from_millis(500);

/// The role may not report on one of the endpoints.
struct Refused;

/// What is not reported yet.
#[derive(Default)]
pub struct Reports(Mutex<Rounds>);

#[derive(Default)]
struct Rounds {
    next: BTreeMap<Revision, Calls>,
    /// The successes that came after a 410 of the next round. The database passes over a 410 just
    /// after a resume, and must then still learn that the endpoint works.
    after_next: BTreeMap<Revision, Calls>,
}

impl Reports {
    /// Of several results, a 410 counts first, then a success, and otherwise the latest failure.
    pub fn note(&self, endpoint: &Revision, calls: Calls) {
        let mut rounds = self.0.lock().unwrap();
        match (rounds.next.get(endpoint), &calls) {
            (None | Some(Calls::Failed { .. }), _) | (_, Calls::Gone { .. }) => {
                rounds.next.insert(endpoint.clone(), calls);
            }
            (Some(Calls::Gone { .. }), Calls::Succeeded) => {
                rounds.after_next.insert(endpoint.clone(), calls);
            }
            _ => {}
        }
    }

    /// Notes a result that could not be reported. It is older than what was noted meanwhile.
    fn put_back(&self, endpoint: &Revision, calls: Calls) {
        let newer = self.0.lock().unwrap().next.remove(endpoint);
        for calls in [calls].into_iter().chain(newer) {
            self.note(endpoint, calls);
        }
    }

    fn take_round(&self) -> BTreeMap<Revision, Calls> {
        let mut rounds = self.0.lock().unwrap();
        let after_next = std::mem::take(&mut rounds.after_next);
        std::mem::replace(&mut rounds.next, after_next)
    }

    pub async fn keep_up(&self, database: &Database, disable_after: Duration) {
        loop {
            tokio::time::sleep(BETWEEN_REPORTS).await;
            let report = self.take_round();
            if report.is_empty() {
                continue;
            }
            // The role may have lost its right to one endpoint, which must not hold up the others.
            if let Err(Refused) = self.send(database, &report, disable_after).await {
                for one in report {
                    _ = self.send(database, &[one].into(), disable_after).await;
                }
            }
        }
    }

    /// After any failure but a refusal, the report is kept for the next round.
    async fn send(
        &self,
        database: &Database,
        report: &BTreeMap<Revision, Calls>,
        disable_after: Duration,
    ) -> Result<(), Refused> {
        match database.report_endpoints(report, disable_after).await {
            Ok(disabled) => disabled.iter().for_each(|destination| {
                tracing::warn!(destination, "an endpoint is disabled until it is resumed")
            }),
            Err(error) if is_not_allowed(&error) => return Err(Refused),
            // A success must not be lost, or an endpoint that works could be disabled.
            Err(error) => {
                tracing::debug!(error = format!("{error:#}"), "cannot report on endpoints");
                for (endpoint, calls) in report {
                    self.put_back(endpoint, calls.clone());
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_success_after_a_410_is_reported_in_the_round_after() {
        let (reports, endpoint) = (Reports::default(), Revision::default());
        let reason = "HTTP 410 Gone".into();
        reports.note(&endpoint, Calls::Gone { reason });
        reports.note(&endpoint, Calls::Succeeded);
        assert!(matches!(
            reports.take_round()[&endpoint],
            Calls::Gone { .. }
        ));
        assert!(matches!(reports.take_round()[&endpoint], Calls::Succeeded));
        assert!(reports.take_round().is_empty());
    }

    #[test]
    fn a_410_that_could_not_be_reported_leaves_the_success_after_it() {
        let (reports, endpoint) = (Reports::default(), Revision::default());
        let reason = "HTTP 410 Gone".into();
        reports.note(&endpoint, Calls::Succeeded);
        reports.put_back(&endpoint, Calls::Gone { reason });
        assert!(matches!(
            reports.take_round()[&endpoint],
            Calls::Gone { .. }
        ));
        assert!(matches!(reports.take_round()[&endpoint], Calls::Succeeded));
    }
}
