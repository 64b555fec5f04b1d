//! Makes one span for each sampled entry, from its enqueue to its confirmation.
//!
//! The entry's headers travel unchanged, so consumers follow the application's span and not this
//! one. OpenTelemetry's messaging conventions give such a span the kind `CLIENT`, and a link.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::SystemTime;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Event, Link, Span, SpanBuilder, SpanKind, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use outbox_delivery::{Delivered, Entry, Failure, Nack};

use super::TRACER;

/// Bounds on memory. An entry that another relay delivers, or that is discarded, is never ended here.
const MOST_OPEN: usize = 10_000;
const MOST_EVENTS: usize = 16;

struct Open {
    parent: Context,
    name: String,
    attributes: Vec<KeyValue>,
    failures: Vec<Event>,
    /// When it was last claimed.
    claimed_at: SystemTime,
}

/// The spans of one database's entries that were claimed and are not yet confirmed, by their ids.
#[derive(Default)]
pub struct Spans(Mutex<BTreeMap<i64, Open>>);

/// The application's span, if the entry names one that is sampled.
fn sampled_parent(entry: &Entry) -> Option<Context> {
    let header = |wanted: &str| {
        let found = entry
            .headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value)
    };
    // Most entries are not sampled, and the lowest bit of their flags tells that at once.
    let flags = header("traceparent")?.get(53..55)?;
    if u8::from_str_radix(flags, 16).ok()? & 1 == 0 {
        return None;
    }
    let pair = |name: &str| Some((name.to_owned(), header(name)?.clone()));
    let headers: HashMap<_, _> = ["traceparent", "tracestate"]
        .into_iter()
        .filter_map(pair)
        .collect();
    let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    parent.has_active_span().then_some(parent)
}

/// The key is left out with the payload, since it often names a person.
fn attributes(entry: &Entry, destination: &str, system: &'static str) -> Vec<KeyValue> {
    vec![
        KeyValue::new("messaging.system", system),
        KeyValue::new("messaging.operation.name", "send"),
        KeyValue::new("messaging.operation.type", "send"),
        KeyValue::new("messaging.destination.name", entry.topic.to_string()),
        KeyValue::new("messaging.message.id", entry.message_id.to_string()),
        KeyValue::new("outbox.destination", destination.to_owned()),
        KeyValue::new("outbox.entry.id", entry.id),
        KeyValue::new("outbox.attempt", i64::from(entry.attempt)),
    ]
}

impl Spans {
    pub fn begin(&self, entries: &[Entry], destination: &str, system: &'static str) {
        if TRACER.get().is_none() {
            return;
        }
        let (mut all, claimed_at) = (self.0.lock().unwrap(), SystemTime::now());
        for entry in entries {
            let Some(parent) = sampled_parent(entry) else {
                continue;
            };
            let open = Open {
                parent,
                name: format!("send {}", entry.topic),
                attributes: attributes(entry, destination, system),
                failures: all
                    .remove(&entry.id)
                    .map_or(Vec::new(), |earlier| earlier.failures),
                claimed_at,
            };
            all.insert(entry.id, open);
        }
        // Forget the half that was claimed longest ago.
        if all.len() > MOST_OPEN {
            let mut times: Vec<_> = all.values().map(|open| open.claimed_at).collect();
            let middle = *times.select_nth_unstable(all.len() / 2).1;
            all.retain(|_, open| open.claimed_at >= middle);
        }
    }

    pub fn note_failure(&self, nack: &Nack, failure: &Failure) {
        if let Some(open) = self.0.lock().unwrap().get_mut(&nack.id)
            && open.failures.len() < MOST_EVENTS
        {
            let attributes = vec![
                KeyValue::new(
                    "outbox.outcome",
                    format!("{:?}", nack.outcome).to_lowercase(),
                ),
                KeyValue::new("outbox.reason", failure.reason.clone()),
            ];
            open.failures.push(Event::new(
                "failed attempt",
                SystemTime::now(),
                attributes,
                0,
            ));
        }
    }

    pub fn end(&self, entries: &[Delivered]) {
        let Some(tracer) = TRACER.get() else { return };
        let (mut all, now) = (self.0.lock().unwrap(), SystemTime::now());
        for entry in entries {
            let Some(open) = all.remove(&entry.id) else {
                continue;
            };
            let span = SpanBuilder::from_name(open.name)
                .with_kind(SpanKind::Client)
                .with_start_time(now - entry.age)
                .with_attributes(open.attributes)
                .with_events(open.failures)
                .with_links(vec![Link::with_context(
                    open.parent.span().span_context().clone(),
                )]);
            tracer
                .build_with_context(span, &open.parent)
                .end_with_timestamp(now);
        }
    }
}
