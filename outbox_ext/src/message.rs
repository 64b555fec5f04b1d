//! `_message`: the content of each entry, which is written once by its enqueue.

use crate::digest;
use crate::entry::{Entry, Payload};
use crate::moved::Moved;
use crate::range_set::Span;
use crate::server::scan::{Bound, Row, Scan, SnapshotType};
use crate::server::table::Table;
use crate::server::value::{NULL, Time, Value};

/// A b-tree entry is limited to about 2,700 bytes. Rows with a key longer than this are flagged,
/// and go into a separate index.
const INDEXED_KEY_BYTES: usize = 2000;

/// How far beyond the requested id one index scan reaches.
const READ_AHEAD: i64 = 32;
/// The most ids that are stepped over before a new descent of the b-tree is preferred.
const MOST_STEPS: i64 = 4;

const ID: usize = 0;
const CREATED_AT: usize = 1;
const NOT_BEFORE: usize = 2;
const SEQUENCE_NO: usize = 3;
const DESTINATION_ID: usize = 4;
const MESSAGE_ID: usize = 5;
const TOPIC: usize = 8;
const KEY: usize = 9;
const TYPE: usize = 10;
const IDEMPOTENCY_KEY: usize = 11;
const CONTENT_TYPE: usize = 12;
const HEADERS: usize = 13;
const BODY: usize = 14;
const EXPIRES_AT: usize = 15;

pub fn write() -> Table {
    Table::write(c"_message")
}

pub fn insert(
    table: &Table,
    id: i64,
    destination: i32,
    now: Time,
    expires_at: Option<Time>,
    entry: &Entry,
    body: Option<&[u8]>,
) {
    let long_key = [entry.key, entry.idempotency_key]
        .iter()
        .flatten()
        .any(|key| key.len() > INDEXED_KEY_BYTES);
    let content_type = match entry.payload {
        Payload::Bytes { content_type, .. } if body.is_some() => Some(content_type),
        _ => None,
    };
    table.insert(&[
        id.into(),
        now.into(),
        entry.not_before.into(),
        entry.sequence_no.into(),
        destination.into(),
        entry
            .message_id
            .unwrap_or_else(|| uuid::Uuid::now_v7().into_bytes())
            .into(),
        long_key.into(),
        false.into(),
        entry.topic.into(),
        entry.key.into(),
        entry.kind.into(),
        entry.idempotency_key.into(),
        content_type.into(),
        entry.headers,
        body.into(),
        expires_at.into(),
    ]);
}

/// What decides an entry's place in the order.
#[derive(Clone, Copy)]
pub struct Stored {
    pub id: i64,
    pub destination: i32,
    pub lane: i64,
}

impl Stored {
    /// Entries are delivered in order if this is the same for them.
    pub fn queue(&self) -> (i32, i64) {
        (self.destination, self.lane)
    }
}

/// The entries with these ids whose rows are `wanted`.
pub fn stored(table: &Table, ids: Span, wanted: fn(&Row) -> bool) -> impl Iterator<Item = Stored> {
    let bounds = [Bound::AtLeast(0), Bound::AtMost(0)];
    let mut scan = table.scan(c"_message_pkey", SnapshotType::Current, &bounds);
    scan.seek(&[ids.first.into(), ids.last.into()]);
    std::iter::from_fn(move || {
        while !wanted(&scan.next()?) {}
        let row = scan.current()?;
        let id = row.number(ID);
        Some(Stored {
            id,
            destination: row.get(DESTINATION_ID).int()?,
            lane: digest::lane(id, row.get(KEY).text(), row.get(NOT_BEFORE).time()),
        })
    })
}

/// Looks up messages by their position in the queue, reusing one index scan.
pub struct Messages<'t> {
    scan: Scan<'t>,
    moved: Moved<'t>,
    /// The ids that the scan can still reach without a new descent of the b-tree.
    ahead: std::ops::Range<i64>,
    json: Value<'static>,
}

pub struct Message<'s> {
    row: Row<'s>,
    pub headers_text: Option<&'s [u8]>,
    json: Value<'static>,
}

impl<'t> Messages<'t> {
    pub fn table() -> Table {
        Table::read(c"_message")
    }

    pub fn new(table: &'t Table, moved: Moved<'t>) -> Self {
        let scan = table.scan(
            c"_message_pkey",
            SnapshotType::Current,
            &[Bound::AtLeast(0), Bound::AtMost(0)],
        );
        Messages {
            scan,
            moved,
            ahead: 0..0,
            json: "application/json".into(),
        }
    }

    /// Returns `None` if the entry has no row, as when it was discarded and removed after the
    /// caller's snapshot was taken.
    pub fn at(&mut self, position: i64) -> Option<Message<'_>> {
        let json = self.json;
        self.row_at(position).map(|row| Message {
            headers_text: row.get(HEADERS).json_text(),
            row,
            json,
        })
    }

    /// Whether another running transaction is cancelling, replacing or erasing the entry.
    pub fn is_contended(&mut self, position: i64) -> bool {
        self.row_at(position).is_some_and(|row| row.is_contended())
    }

    fn row_at(&mut self, position: i64) -> Option<Row<'_>> {
        // Few entries are moved, so first try the position as an id.
        if !self.go_to(position) {
            let id = self.moved.entry_at(position)?;
            self.go_to(id).then_some(())?;
        }
        self.scan.current()
    }

    /// Moves the scan to the row with this id, and returns whether there is one.
    fn go_to(&mut self, id: i64) -> bool {
        // A claim asks for ascending ids that are mostly close together, and stepping to the next
        // index entry costs less than a new descent of the b-tree.
        if self.ahead.contains(&id) && id - self.ahead.start <= MOST_STEPS && self.step_to(id) {
            return true;
        }
        // Stepping misses a row that `amend` has replaced since the scan read the index page.
        // Reading ahead is wasted where the ids lie far apart, as those of parked entries do.
        let is_near = id.abs_diff(self.ahead.end) <= READ_AHEAD as u64;
        self.ahead = id..id.saturating_add(if is_near { READ_AHEAD } else { 0 });
        self.scan.seek(&[id.into(), self.ahead.end.into()]);
        self.step_to(id)
    }

    fn step_to(&mut self, id: i64) -> bool {
        let found = std::iter::from_fn(|| self.scan.next().map(|row| row.number(ID)))
            .find(|other| *other >= id);
        self.ahead.start = found.map_or(i64::MAX, |found| found.saturating_add(1));
        found == Some(id)
    }
}

impl<'s> Message<'s> {
    pub fn id(&self) -> i64 {
        self.row.number(ID)
    }

    pub fn expires_at(&self) -> Option<Time> {
        self.row.get(EXPIRES_AT).time()
    }

    /// Only such an entry can be cancelled or replaced.
    pub fn has_idempotency_key(&self) -> bool {
        !self.row.get(IDEMPOTENCY_KEY).is_null()
    }

    /// Keeps `cancel` and `replace` from a parked entry. Returns false if one of them has locked
    /// the entry first. See `_take_back_parked` in `sql/replace/take_back.sql`.
    pub fn try_lock(&self) -> bool {
        self.row.try_lock_key_share()
    }

    /// What counts towards a claim's `max_bytes`: the payload, and the headers as text.
    pub fn size(&self) -> usize {
        self.row.get(BODY).size() + self.headers_text.map_or(0, <[u8]>::len)
    }

    pub fn columns(&self) -> Columns<'s> {
        let column = |column| self.row.get(column);
        let body = column(BODY);
        Columns {
            message_id: column(MESSAGE_ID),
            topic: column(TOPIC),
            key: column(KEY),
            kind: column(TYPE),
            sequence_no: column(SEQUENCE_NO),
            headers: column(HEADERS),
            body,
            content_type: match column(CONTENT_TYPE) {
                given if !given.is_null() => given,
                _ if body.is_null() => NULL,
                _ => self.json,
            },
            is_json_as_bytes: column(CONTENT_TYPE).text_bytes() == Some(b"application/json"),
            created_at: column(CREATED_AT),
        }
    }
}

/// The columns of a message that a worker receives.
pub struct Columns<'s> {
    pub message_id: Value<'s>,
    pub topic: Value<'s>,
    pub key: Value<'s>,
    pub kind: Value<'s>,
    pub sequence_no: Value<'s>,
    pub headers: Value<'s>,
    pub body: Value<'s>,
    pub content_type: Value<'s>,
    /// It came from `enqueue_bytes`, which its content type does not show.
    pub is_json_as_bytes: bool,
    pub created_at: Value<'s>,
}
