//! Finding the entries that have been committed since the last look, from the views alone.
//!
//! The naive way remembers the highest id, and asks for higher ones. That misses entries, because
//! ids are drawn in one order and committed in another. So each look also reads the gaps that
//! earlier looks have left between the ids. Most gaps stay empty for ever, since a rollback or a
//! duplicate uses up an id. A gap is forgotten once every transaction that was running when it was
//! found has ended.

use anyhow::Result;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::{Filter, Outbox};

/// How many of the newest entries the first look searches for gaps.
const LOOK_BACK: i64 = 10_000;

/// `age` counts from the next transaction id that the server will hand out.
const LOOK: &str = "
    SELECT ARRAY(SELECT found.id FROM unnest($1, $2) AS gap (first_id, last_id),
                 LATERAL (SELECT id FROM outbox.entries WHERE id BETWEEN first_id AND last_id OFFSET 0) found
                 ORDER BY 1),
           oldest::text::bigint, oldest::text::bigint + age(oldest::xid)
    FROM pg_snapshot_xmin(pg_current_snapshot()) AS oldest";

/// Ids that may still become entries.
#[derive(Clone, Copy)]
struct Gap {
    first: i64,
    last: i64,
    /// Whoever has drawn one of these ids has a lower transaction id than this. The last gap has
    /// no end, and so no such bound.
    writers_below: Option<i64>,
}

pub struct Commits<'a> {
    outbox: &'a Outbox,
    gaps: Vec<Gap>,
}

impl<'a> Commits<'a> {
    pub async fn from_now_on(outbox: &'a Outbox) -> Result<Self> {
        let sql = "SELECT coalesce((SELECT id FROM outbox.entries ORDER BY id DESC OFFSET $1 LIMIT 1), 0)";
        let all_later = Gap {
            first: outbox.query(sql, &[(&LOOK_BACK, Type::INT8)]).await?[0].get(0),
            last: i64::MAX,
            writers_below: None,
        };
        let mut commits = Commits {
            outbox,
            gaps: vec![all_later],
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
        let (firsts, lasts): (Vec<_>, Vec<_>) =
            self.gaps.iter().map(|gap| (gap.first, gap.last)).unzip();
        let parameters = [
            (&firsts as _, Type::INT8_ARRAY),
            (&lasts as _, Type::INT8_ARRAY),
        ];
        let row = self.outbox.query(LOOK, &parameters).await?.remove(0);
        let (ids, oldest_running, next_xid): (Vec<i64>, i64, i64) =
            (row.get(0), row.get(1), row.get(2));

        let mut found = ids.iter().peekable();
        for mut gap in std::mem::take(&mut self.gaps) {
            while let Some(&id) = found.next_if(|id| **id <= gap.last) {
                self.gaps.push(Gap {
                    last: id - 1,
                    writers_below: gap.writers_below.or(Some(next_xid)),
                    ..gap
                });
                gap.first = id + 1;
            }
            self.gaps.push(gap);
        }
        self.gaps.retain(|gap| {
            gap.first <= gap.last && gap.writers_below.is_none_or(|bound| oldest_running < bound)
        });
        Ok(ids)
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
