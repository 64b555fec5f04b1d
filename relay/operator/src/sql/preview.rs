//! A dry run. It makes the real call and rolls it back, so that the two cannot differ.

use std::collections::BTreeSet;

use anyhow::Result;
use outbox_database::Parameters;
use tokio_postgres::types::Type;

use super::actions::{Action, Effect, Verb};
use super::{Outbox, objects_of};

/// An action can reach beyond its selection, as a purge does to copies. Its audit rows name every
/// entry that it has changed.
const CHANGED: &str = "
    SELECT destination, array_agg(DISTINCT entry_id) AS ids FROM outbox.audit
    WHERE id > $1 AND at >= now() AND actor IS NOT DISTINCT FROM $2 AND reason = $3
      AND entry_id IS NOT NULL
    GROUP BY destination";

impl Outbox {
    /// Rehearses `sql`, which is the action's call.
    pub(super) async fn preview(
        &self,
        action: &Action<'_>,
        sql: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Effect> {
        let newest = "SELECT coalesce(max(id), 0) FROM outbox.audit";
        let newest: i64 = self.query(newest, &[]).await?[0].get(0);
        let own_rows: &Parameters = &[
            (&newest, Type::INT8),
            (&action.actor, Type::TEXT),
            (&action.reason, Type::TEXT),
        ];
        let rows = self
            .rehearse([(sql, parameters), (CHANGED, own_rows)])
            .await?;
        // An outcome is one JSON column, and a row of `CHANGED` has two columns.
        let (outcomes, changed) = rows.split_at(rows.partition_point(|row| row.len() == 1));

        let mut effect = Effect {
            outcomes: objects_of(outcomes),
            ..Effect::default()
        };
        let mut all_ids = BTreeSet::from_iter(action.verb.touched(&effect.outcomes));
        for row in changed {
            let ids: Vec<i64> = row.get("ids");
            effect
                .changes
                .insert(row.try_get("destination")?, ids.len());
            all_ids.extend(ids);
        }
        let restart_wait = matches!(
            action.verb,
            Verb::Reopen {
                restart_wait: true,
                ..
            }
        );
        let parameters: &Parameters = &[
            (&action.verb.function(), Type::TEXT),
            (&Vec::from_iter(all_ids), Type::INT8_ARRAY),
            (&restart_wait, Type::BOOL),
        ];
        let risks = "SELECT * FROM outbox.risks($1, $2, $3)";
        effect.risks = self.objects(risks, parameters).await?;
        Ok(effect)
    }
}
