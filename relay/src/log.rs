//! The relay's log. A write to stderr blocks if the process at the other end stops reading. So a
//! separate thread does the writing, and delivery never waits for it.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::Result;
use outbox_config::{Config, LogFormat};
use outbox_operator::printable;
use prometheus_client::metrics::counter::Counter;

use crate::check;

/// When this many lines are queued, further lines are dropped and counted. If a dropped line
/// reported a blocked entry, the database still has the record of that block.
const MOST_WAITING_LINES: usize = 10_000;
/// At exit, how long to wait for the queued lines to be written.
const LAST_LINES: Duration = Duration::from_millis(500);

enum Message {
    Line(Vec<u8>),
    /// Answered once all earlier lines are written.
    Flush(SyncSender<()>),
}

#[derive(Clone)]
struct Queue {
    messages: SyncSender<Message>,
    dropped: Counter,
}

impl Write for Queue {
    /// The `tracing` subscriber passes one whole line per call, so a line is never dropped in part.
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        if self.messages.try_send(Message::Line(line.into())).is_err() {
            self.dropped.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A guard that, when dropped, waits up to `LAST_LINES` for the queued lines to be written.
pub struct Log(SyncSender<Message>);

impl Drop for Log {
    fn drop(&mut self) {
        let (flushed, is_flushed) = sync_channel(1);
        if self.0.try_send(Message::Flush(flushed)).is_ok() {
            _ = is_flushed.recv_timeout(LAST_LINES);
        }
    }
}

pub fn start(config: &Config, dropped: Counter) -> Result<Log> {
    let level = check::log_level(config)?;
    // Libraries are limited to warnings and errors, because their more verbose levels log queries
    // and requests, which contain secrets. The NATS, RabbitMQ and AWS clients are silenced, because
    // they log as errors the failures that the sinks already report as outages.
    let filter = format!(
        "outbox={level},{},async_nats=off,lapin=off,aws=off",
        level.min(tracing::Level::WARN)
    );
    let (messages, waiting) = sync_channel(MOST_WAITING_LINES);
    let queue = Queue {
        messages: messages.clone(),
        dropped: dropped.clone(),
    };
    std::thread::Builder::new()
        .name("log".into())
        .spawn(move || write_lines(waiting, dropped))?;

    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(move || queue.clone())
        .with_target(false);
    match config.log_format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(Log(messages))
}

fn write_lines(waiting: Receiver<Message>, dropped: Counter) {
    for message in waiting {
        match message {
            Message::Line(line) => {
                let line = printable::json(&String::from_utf8_lossy(&line));
                if stderr().write_all(line.as_bytes()).is_err() {
                    dropped.inc();
                }
            }
            Message::Flush(flushed) => _ = flushed.send(()),
        }
    }
}
