//! What each HTTP answer means for the entry.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use hyper::header::{DATE, HeaderMap, RETRY_AFTER};

use outbox_config::Http;
use outbox_delivery::FailureKind;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub struct Statuses(HashMap<u16, Option<FailureKind>>);

impl Statuses {
    pub fn new(http: &Http) -> Result<Self> {
        let mut chosen = HashMap::new();
        for (name, statuses, kind) in [
            ("done_statuses", &http.done_statuses, None),
            (
                "not_yet_statuses",
                &http.not_yet_statuses,
                Some(FailureKind::NotYet),
            ),
            (
                "retry_statuses",
                &http.retry_statuses,
                Some(FailureKind::Retry),
            ),
            (
                "block_statuses",
                &http.block_statuses,
                Some(FailureKind::Block),
            ),
            (
                "outage_statuses",
                &http.outage_statuses,
                Some(FailureKind::Outage),
            ),
        ] {
            for status in statuses {
                ensure!(
                    (200..600).contains(status),
                    "{name}: {status} is not between 200 and 599"
                );
                ensure!(
                    chosen
                        .insert(*status, kind)
                        .is_none_or(|other| other == kind),
                    "{name}: {status} is in another list too"
                );
            }
        }
        Ok(Statuses(chosen))
    }

    /// Returns the kind of failure that a status stands for, or `None` if the entry was delivered.
    pub fn sort(&self, status: u16) -> Option<FailureKind> {
        self.0.get(&status).copied().unwrap_or(match status {
            200..300 => None,
            // A gateway that has lost its route, or that serves a different site, answers every
            // request with one of these. So the entry may not be at fault.
            404 | 405 | 421 | 426 => Some(FailureKind::AmbiguousRefusal),
            // These too may be the answer to every request, from a gateway that redirects to a
            // login page, rejects the relay's credentials, or cannot reach the receiver.
            300..400 | 401 | 403 | 407 | 408 | 502..=504 | 511 => Some(FailureKind::Ambiguous),
            // Non-standard codes for such failures, from AWS load balancers, nginx and Cloudflare.
            460..=464 | 495..=499 | 520..600 => Some(FailureKind::Ambiguous),
            409 => Some(FailureKind::Conflict),
            429 => Some(FailureKind::Throttled),
            400..500 => Some(FailureKind::Block),
            _ => Some(FailureKind::Retry),
        })
    }
}

/// The delay that the `Retry-After` header asks for. Returns `None` if the header is missing,
/// malformed, zero or in the past, and the usual back-off then applies.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let date = |name| httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok();
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let delay = match !seconds.is_empty() && seconds.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Duration::from_secs(seconds.parse().unwrap_or(u64::MAX)),
        false => date(RETRY_AFTER)?
            .duration_since(date(DATE).unwrap_or_else(SystemTime::now))
            .ok()?,
    };
    (!delay.is_zero()).then_some(delay.min(LONGEST_RETRY_AFTER))
}
