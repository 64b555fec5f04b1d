//! A claim as one `bytea`, in the format of `docs/internals/design.md`.
//!
//! If the claim were returned as rows, the server would store, check and encode each column of each
//! entry separately.

use std::sync::Once;

use crate::claim::{Claimed, Output, Taken};
use crate::server::session;
use crate::server::value::Value;

const HEADER: usize = 1 + 16 + 8 + 8;
const NO_PART: u32 = u32::MAX;

/// Makes glibc keep large blocks for reuse.
///
/// The server copies a result three times. glibc hands blocks of that size back to the kernel after
/// each call, unless it has once seen a larger block freed; see `M_MMAP_THRESHOLD` in mallopt(3).
/// Without this, an exchange takes 4.3 µs for each entry instead of 3.6.
fn raise_mmap_threshold() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20))));
}

pub struct Packed(Vec<u8>);

impl Packed {
    pub fn new() -> Self {
        raise_mmap_threshold();
        Packed(vec![0; HEADER])
    }

    pub fn close(mut self, all_finished: bool, claimed: &Claimed) -> Value<'static> {
        let (lease_id, length) = match claimed {
            Claimed::Lease(lease) => (lease.id, lease.micros),
            Claimed::Nothing => ([0; 16], 0),
            Claimed::TurnTaken => ([0; 16], 1),
        };
        let mut header = vec![u8::from(all_finished)];
        header.extend(lease_id);
        header.extend(length.to_be_bytes());
        header.extend(session::now().0.to_be_bytes());
        self.0[..HEADER].copy_from_slice(&header);
        self.0.as_slice().into()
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
        match entry.message.expires_at() {
            None => self.0.extend(entry.attempt.to_be_bytes()),
            Some(expires_at) => {
                self.0.extend((-entry.attempt).to_be_bytes());
                self.0.extend(expires_at.0.to_be_bytes());
            }
        }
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
        match (entry.message.headers_text, columns.is_json_as_bytes) {
            (headers, false) => self.part(headers),
            (headers, true) => self.part(Some(&[headers.unwrap_or(b"{}"), b" "].concat())),
        }
        self.part(columns.body.bytes());
    }
}
