//! The entries of one claim, within its limits.

use super::Request;
use crate::message::Messages;
use crate::server::call::Rows;
use crate::server::value::Value;

pub struct Batch<'t> {
    lease_id: Value<'static>,
    messages: Messages<'t>,
    result: Rows,
    entries_left: usize,
    bytes_left: usize,
    pub ids: Vec<i64>,
    pub lanes: Vec<i64>,
}

impl<'t> Batch<'t> {
    pub fn new(request: &Request, lease_id: [u8; 16], messages: Messages<'t>, result: Rows) -> Self {
        Batch {
            lease_id: lease_id.into(),
            messages,
            result,
            entries_left: request.max_entries as usize,
            bytes_left: request.max_bytes as usize,
            ids: Vec::new(),
            lanes: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.entries_left == 0
    }

    pub fn close(&mut self) {
        self.entries_left = 0;
    }

    pub fn lacks_message(&mut self, id: i64) -> bool {
        self.messages.get(id).is_none()
    }

    /// Adds the entry if it has its message, fits, and `seize` then succeeds. The first entry always
    /// fits, and one that does not fit closes the batch.
    pub fn add(&mut self, id: i64, lane: i64, attempts: i32, seize: impl FnOnce() -> bool) -> bool {
        let Some(message) = self.messages.get(id) else { return false };
        let size = message.size();
        if size > self.bytes_left && !self.ids.is_empty() {
            self.entries_left = 0;
            return false;
        }
        if !seize() {
            return false;
        }
        message.hand_out(&mut self.result, self.lease_id, attempts.saturating_add(1));
        self.entries_left -= 1;
        self.bytes_left = self.bytes_left.saturating_sub(size);
        self.ids.push(id);
        self.lanes.push(lane);
        true
    }
}
