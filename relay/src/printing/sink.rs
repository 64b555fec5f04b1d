//! The sink that prints entries.

use std::io::{Write, stdout};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use outbox_delivery::{Entry, FailureKind, Reporter, Sink, Ticket};
use outbox_operator::entry_line::{EntryLine, Payload};

/// A write blocks while the reader at the other end is busy, so a thread of its own does it.
pub struct StdoutSink {
    entries: Sender<(Ticket, Entry, Reporter)>,
    /// Why a write has failed. Nothing is printed after that, since half a line may be out.
    broken: Arc<OnceLock<String>>,
}

impl StdoutSink {
    pub fn start() -> Self {
        let (entries, queued) = channel::<(Ticket, Entry, Reporter)>();
        let broken = Arc::<OnceLock<String>>::default();
        let sink = StdoutSink {
            entries,
            broken: broken.clone(),
        };
        std::thread::spawn(move || {
            for (ticket, entry, reporter) in queued {
                if broken.get().is_none()
                    && let Err(error) = print(&entry)
                {
                    _ = broken.set(format!("cannot print: {error}"));
                }
                let failure = broken
                    .get()
                    .map(|reason| FailureKind::Outage.because(reason));
                reporter.report(ticket, failure.map_or(Ok(()), Err));
            }
        });
        sink
    }
}

impl Sink for StdoutSink {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        for (ticket, entry) in batch {
            let queued = self
                .entries
                .send((*ticket, entry.detached(), reporter.clone()));
            queued.expect("the thread runs as long as the sink");
        }
    }

    fn unreachable(&self) -> Option<String> {
        self.broken.get().cloned()
    }
}

fn print(entry: &Entry) -> Result<()> {
    let line = EntryLine {
        id: entry.id,
        message_id: entry.message_id.to_string(),
        destination: None,
        topic: &entry.topic,
        key: entry.key.as_deref(),
        kind: entry.kind.as_deref(),
        headers: entry.headers.iter().cloned().collect(),
        payload: Payload::new(entry.payload.as_deref(), entry.is_jsonb)?,
    };
    let mut out = stdout().lock();
    out.write_all(line.text()?.as_bytes())?;
    Ok(out.flush()?)
}
