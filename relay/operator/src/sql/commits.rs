//! Finding the entries that have been committed since the last look, from the views alone.
//!
//! The naive way remembers the highest id, and asks for higher ones. That misses entries, because
//! ids are drawn in one order and committed in another. So each look also reads the gaps that
//! earlier looks have left between the ids. Most gaps stay empty for ever, since a rollback or a
//! duplicate uses up an id. A gap is forgotten once every transaction that was running when it was
//! found has ended.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::{Filter, Outbox};

/// How many of the newest entries the first look searches for gaps.
const LOOK_BACK: i64 = 10_000;
/// The extension draws an entry's id a moment before its transaction gets an id. After this long,
/// whoever has drawn an id in a gap is taken to have one.
const SETTLING: Duration = Duration::from_secs(2);

/// No function returns the next transaction id without using it up. But `age` is the distance from
/// that id, so adding it to the oldest running one gives the next.
const LOOK: &str = "
    SELECT ids, oldest::text::bigint AS oldest_running, oldest::text::bigint + age(oldest::xid) AS next_xid,
           (SELECT created_at FROM outbox.entries WHERE id = $3) AS former_newest,
           (SELECT created_at FROM outbox.entries ORDER BY id LIMIT 1) AS oldest_stored,
           (SELECT created_at FROM outbox.entries WHERE id = ids[cardinality(ids)]) AS newest
    FROM pg_snapshot_xmin(pg_current_snapshot()) AS oldest, (
        SELECT ARRAY(SELECT found.id FROM unnest($1, $2) AS gap (first_id, last_id),
                     LATERAL (SELECT id FROM outbox.entries WHERE id BETWEEN first_id AND last_id OFFSET 0) found
                     ORDER BY 1) AS ids OFFSET 0) found";

/// Ids that may still become entries.
#[derive(Clone, Copy)]
struct Gap {
    first: i64,
    last: i64,
    found_at: Instant,
    /// Whoever has drawn one of these ids has a lower transaction id than this.
    writers_below: Option<i64>,
}

impl Gap {
    fn all_from(first: i64) -> Self {
        Gap {
            first,
            last: i64::MAX,
            found_at: Instant::now(),
            writers_below: None,
        }
    }

    fn is_endless(&self) -> bool {
        self.last == i64::MAX
    }
}

pub struct Commits<'a> {
    outbox: &'a Outbox,
    gaps: Vec<Gap>,
    /// The highest id so far, and when its entry was enqueued.
    newest: Option<(i64, SystemTime)>,
}

impl<'a> Commits<'a> {
    pub async fn from_now_on(outbox: &'a Outbox) -> Result<Self> {
        let sql = "SELECT coalesce((SELECT id FROM outbox.entries ORDER BY id DESC OFFSET $1 LIMIT 1), 0)";
        let first = outbox.query(sql, &[(&LOOK_BACK, Type::INT8)]).await?[0].get(0);
        let mut commits = Commits {
            outbox,
            gaps: vec![Gap::all_from(first)],
            newest: None,
        };
        commits.look().await?;
        Ok(commits)
    }

    /// Whether a later look would return this id, if its entry exists by then.
    pub fn awaits(&self, id: i64) -> bool {
        self.gaps
            .iter()
            .any(|gap| (gap.first..=gap.last).contains(&id))
    }

    /// The ids of the entries that were committed since the last look.
    pub async fn look(&mut self) -> Result<Vec<i64>> {
        let row = self.read_gaps().await?;
        let was_emptied = |enqueued_at: SystemTime| {
            let oldest: Option<SystemTime> = row.get("oldest_stored");
            row.get::<_, Option<_>>("former_newest") != Some(enqueued_at)
                && oldest.is_none_or(|oldest| oldest > enqueued_at)
        };
        let Some((_, enqueued_at)) = self.newest.filter(|(_, at)| was_emptied(*at)) else {
            return Ok(self.take_in(&row));
        };
        // Every entry that we have seen is gone, as when a test has emptied the tables. The ids may
        // then start again at 1, so look at all of them, and tell the new ones by their time.
        (self.gaps, self.newest) = (vec![Gap::all_from(0)], None);
        let row = self.read_gaps().await?;
        let ids = self.take_in(&row);
        let sql =
            "SELECT ARRAY(SELECT id FROM outbox.entries WHERE id = ANY ($1) AND created_at > $2)";
        let rows = self
            .outbox
            .query(
                sql,
                &[(&ids, Type::INT8_ARRAY), (&enqueued_at, Type::TIMESTAMPTZ)],
            )
            .await?;
        Ok(rows[0].get(0))
    }

    async fn read_gaps(&self) -> Result<Row> {
        let (firsts, lasts): (Vec<_>, Vec<_>) =
            self.gaps.iter().map(|gap| (gap.first, gap.last)).unzip();
        let newest = self.newest.map(|(id, _)| id);
        let parameters = [
            (&firsts as _, Type::INT8_ARRAY),
            (&lasts as _, Type::INT8_ARRAY),
            (&newest as _, Type::INT8),
        ];
        Ok(self.outbox.query(LOOK, &parameters).await?.remove(0))
    }

    /// Cuts the ids that were found out of the gaps, and returns them.
    fn take_in(&mut self, row: &Row) -> Vec<i64> {
        let ids: Vec<i64> = row.get("ids");
        self.newest = self.newest.max(ids.last().copied().zip(row.get("newest")));

        let mut found = ids.iter().peekable();
        for mut gap in std::mem::take(&mut self.gaps) {
            if gap.is_endless() {
                gap.found_at = Instant::now();
            } else if gap.found_at.elapsed() > SETTLING {
                gap.writers_below.get_or_insert(row.get("next_xid"));
            }
            while let Some(&id) = found.next_if(|id| **id <= gap.last) {
                self.gaps.push(Gap {
                    last: id - 1,
                    ..gap
                });
                gap.first = id + 1;
            }
            self.gaps.push(gap);
        }
        let oldest_running: i64 = row.get("oldest_running");
        self.gaps.retain(|gap| {
            gap.first <= gap.last && gap.writers_below.is_none_or(|bound| oldest_running < bound)
        });
        ids
    }
}

impl Outbox {
    /// Those of the ids that match the filter, in the order of delivery.
    pub async fn matching(&self, ids: &[i64], filter: &Filter) -> Result<Vec<i64>> {
        let clause = filter.clause()?;
        let sql = format!("SELECT ARRAY(SELECT id {clause} AND id = ANY ($2) ORDER BY position)");
        Ok(self
            .query(&sql, &[clause.parameter(), (&ids, Type::INT8_ARRAY)])
            .await?[0]
            .get(0))
    }

    /// What `tail` prints of these entries, in the order of the ids.
    pub async fn contents(&self, ids: &[i64]) -> Result<Vec<Row>> {
        let sql = "SELECT id, message_id::text, destination, topic, key, type, coalesce(headers, '{}') AS headers,
                          coalesce(payload_bytes, convert_to(payload::text, 'UTF8')) AS body,
                          payload_bytes IS NULL AS is_jsonb
                   FROM outbox.entries WHERE id = ANY ($1) ORDER BY array_position($1, id)";
        self.query(sql, &[(&ids, Type::INT8_ARRAY)]).await
    }
}
