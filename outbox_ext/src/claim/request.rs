//! What a claim asks for.

use crate::server::function;
use crate::server::table::IfBusy;
use crate::server::value::Value;

/// The defaults in the declaration of `outbox.claim`. A NULL argument gets them too.
const DEFAULT_ENTRIES: i32 = 100;
const DEFAULT_BYTES: i32 = 16 << 20;

pub struct Request<'a> {
    pub destination: &'a str,
    pub max_entries: i32,
    pub lease_micros: Option<i64>,
    pub worker: Option<&'a str>,
    pub max_bytes: i32,
    /// For a probe: take this many of the newest keys instead of the oldest entries.
    pub newest_keys: Option<i32>,
    /// Take only the first entry of each key.
    pub one_each: bool,
    pub if_turn_taken: IfBusy,
    /// How long `exchange` may long-poll before it claims.
    pub patience_micros: i64,
    pub timeout_micros: Option<i64>,
}

impl<'a> Request<'a> {
    /// `arguments` are those of `outbox._check_claim`, in its order. That function has the rules,
    /// and is called unless the arguments are plainly valid.
    pub fn new(destination: Value<'a>, arguments: [Value<'a>; 7]) -> Self {
        const SECOND: i64 = 1_000_000;
        let [
            max_entries,
            lease,
            worker,
            max_bytes,
            max_keys,
            patience,
            timeout,
        ] = arguments;
        let request = Request {
            destination: destination.text().unwrap_or(crate::destination::DEFAULT),
            max_entries: max_entries.int().unwrap_or(DEFAULT_ENTRIES),
            lease_micros: lease.micros(),
            worker: worker.text(),
            max_bytes: max_bytes.int().unwrap_or(DEFAULT_BYTES),
            newest_keys: max_keys.int(),
            one_each: false,
            if_turn_taken: IfBusy::Wait,
            patience_micros: patience.micros().unwrap_or(0),
            timeout_micros: timeout.micros(),
        };
        let is_usual = |micros: i64| (SECOND / 100..=600 * SECOND).contains(&micros);
        let is_plain = (1..=100_000).contains(&request.max_entries)
            && request.max_bytes > 0
            && request.newest_keys.is_none()
            && request.worker.is_none_or(|name| name.len() < 200)
            && request.lease_micros.is_none_or(is_usual)
            && request.timeout_micros.is_none_or(is_usual)
            && (0..SECOND / 2).contains(&request.patience_micros);
        if !is_plain {
            function::call(c"_check_claim", arguments);
        }
        request
    }
}
