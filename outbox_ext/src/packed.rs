//! A claim as one `bytea`, in the format of `docs/design.md`.
//!
//! As rows, each column of each entry would be stored, checked and encoded by itself.

use std::cell::Cell;

use crate::claim::{Lease, Output, Taken};
use crate::server::session;
use crate::server::value::Value;

const HEADER: usize = 1 + 16 + 8 + 8;
const NO_PART: u32 = u32::MAX;

/// A buffer up to this size is kept, since growing one into fresh pages costs more than filling it.
const KEPT_BYTES: usize = 2 << 20;

thread_local! {
    static KEPT: Cell<Vec<u8>> = Cell::new(first_buffer());
}

/// The server copies a result three times. glibc would hand those pages back to the kernel after
/// each call, unless it has once seen a larger block freed; see `M_MMAP_THRESHOLD` in mallopt(3).
fn first_buffer() -> Vec<u8> {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(
        2 * KEPT_BYTES,
    )));
    Vec::new()
}

pub struct Packed(Vec<u8>);

impl Packed {
    pub fn new() -> Self {
        let mut buffer = KEPT.take();
        buffer.resize(HEADER, 0);
        Packed(buffer)
    }

    pub fn close(mut self, all_finished: bool, lease: Option<&Lease>) -> Value<'static> {
        let mut header = vec![u8::from(all_finished)];
        header.extend(lease.map_or([0; 16], |lease| lease.id));
        header.extend(lease.map_or(0, |lease| lease.micros).to_be_bytes());
        header.extend(session::now().0.to_be_bytes());
        self.0[..HEADER].copy_from_slice(&header);
        let value = self.0.as_slice().into();
        if self.0.capacity() <= KEPT_BYTES {
            KEPT.set(self.0);
        }
        value
    }

    fn part(&mut self, bytes: Option<&[u8]>) {
        self.0.extend(
            bytes
                .map_or(NO_PART, |bytes| bytes.len() as u32)
                .to_be_bytes(),
        );
        self.0.extend_from_slice(bytes.unwrap_or_default());
    }
}

impl Output for Packed {
    fn push(&mut self, entry: &Taken) {
        let columns = entry.message.columns();
        self.0.extend(entry.id.to_be_bytes());
        self.0.extend(entry.lane.to_be_bytes());
        self.0.extend(entry.attempt.to_be_bytes());
        self.0.extend(
            columns
                .created_at
                .time()
                .map_or(0, |time| time.0)
                .to_be_bytes(),
        );
        self.0.extend(columns.message_id.uuid().unwrap_or_default());
        let sequence_no = columns.sequence_no.bigint().map(i64::to_be_bytes);
        self.part(sequence_no.as_ref().map(|bytes| &bytes[..]));
        for text in [
            columns.topic,
            columns.key,
            columns.kind,
            columns.content_type,
        ] {
            self.part(text.text_bytes());
        }
        self.part(entry.message.headers_text);
        self.part(columns.body.bytes());
    }
}
