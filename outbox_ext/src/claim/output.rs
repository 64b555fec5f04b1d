//! Where a claim writes its entries: to result rows, or for `exchange` to [`crate::packed`].

use crate::message::Message;
use crate::server::call::Rows;
use crate::server::value::Value;

pub struct Taken<'a> {
    pub lease_id: Value<'static>,
    pub id: i64,
    pub lane: i64,
    pub attempt: i32,
    pub message: Message<'a>,
}

pub trait Output {
    fn push(&mut self, entry: &Taken);
}

/// The result of `outbox.claim`.
impl Output for Rows {
    fn push(&mut self, entry: &Taken) {
        let columns = entry.message.columns();
        self.add([
            entry.lease_id,
            entry.id.into(),
            columns.message_id,
            columns.topic,
            columns.key,
            columns.kind,
            columns.sequence_no,
            columns.headers,
            columns.body,
            columns.content_type,
            entry.attempt.into(),
            columns.created_at,
        ]);
    }
}
