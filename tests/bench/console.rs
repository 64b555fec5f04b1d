//! How long the console's pages take in a large outbox.

use std::time::Instant;

use outbox_tests::harness::{Db, Process, relay_command};
use serde_json::{Value, json};

use crate::report::Report;
use crate::stores::Store;
use crate::{Plan, server};

const DESTINATIONS: usize = 200;
/// Entries in each claim. One destination gets that many in a row.
const BATCH: usize = 5000;

/// What each page asks for before it shows something.
const PAGES: [(&str, &[&str]); 13] = [
    (
        "Overview",
        &[
            "stats",
            "activity?destination=d1",
            "activity?destination=d2",
            "activity?destination=d3",
        ],
    ),
    ("Blocked", &["failures?status=blocked"]),
    (
        "Blocked, by failure",
        &["failures?status=blocked&failure=address"],
    ),
    (
        "Blocked, by topic",
        &["failures?status=blocked&topic=orders"],
    ),
    ("Retrying", &["failures?status=retrying"]),
    ("Entries", &["search"]),
    ("Entries, blocked", &["search?status=blocked"]),
    ("Entries, open", &["search?status=open"]),
    (
        "Entries, first answer when none matches",
        &["search?topic=none"],
    ),
    (
        "Timeline",
        &[
            "search?key=order-7&status=blocked&limit=5",
            "search?key=order-7",
        ],
    ),
    ("Entry", &["entries/100"]),
    ("Audit", &["audit/lines?limit=51"]),
    ("Audit, by entry", &["audit/lines?entry_id=101"]),
];

/// The API of a local console.
pub struct Api {
    client: reqwest::Client,
    root: String,
    token: String,
    _console: Process,
}

impl Api {
    pub async fn start(db: &Db) -> Self {
        let mut console =
            Process::start(relay_command().args(["console", "--database-url", &db.url]));
        console.await_start(|console| console.log().contains("works once"));
        let (log, client) = (console.log(), reqwest::Client::new());
        let link = log.lines().next().unwrap();
        let (root, code) = link.split_once("/console/#link=").unwrap();
        let redeem = client.post(format!("{root}/console/token"));
        let redeemed = redeem.json(&json!({ "code": code })).send().await;
        let answer: Value = redeemed.unwrap().json().await.unwrap();
        Api {
            client,
            root: root.into(),
            token: answer["token"].as_str().unwrap().into(),
            _console: console,
        }
    }

    pub async fn get(&self, path: &str) {
        let request = self.client.get(format!("{}/{path}", self.root));
        let response = request.bearer_auth(&self.token).send().await.unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap();
    }
}

/// Every hundredth entry is blocked, with a reason of its own. The rest are done, unless they
/// wait behind a blocked one.
async fn fill(db: &Db, batches: impl Iterator<Item = usize>) {
    let session = db.session().await;
    for batch in batches {
        let destination = format!("'d{}'", batch % DESTINATIONS);
        session
            .sql(&format!(
                "SELECT count(outbox.enqueue('orders', to_jsonb(n), 'order-' || n % 100003, destination => {destination}))
                 FROM generate_series({batch} * {BATCH}, {batch} * {BATCH} + {BATCH} - 1) n"
            ))
            .await;
        session
            .sql(&format!(
                "SELECT outbox.settle(lease_id, array_agg(id) FILTER (WHERE id % 100 <> 0),
                     array_agg(id) FILTER (WHERE id % 100 = 0), array_agg('block'::text) FILTER (WHERE id % 100 = 0),
                     array_agg('HTTP 422 Unprocessable Entity: order ' || id || ' has no address') FILTER (WHERE id % 100 = 0))
                 FROM outbox.claim({destination}, {BATCH}) GROUP BY lease_id"
            ))
            .await;
    }
}

pub async fn pages(plan: &Plan, report: &mut Report) {
    let postgres = server("");
    let db = Store::Outbox.create(&postgres).await;
    db.sql(&format!(
        "SELECT outbox.create_destination('d' || n - 1) FROM generate_series(1, {DESTINATIONS}) n"
    ))
    .await;
    let batches = 0..plan.size(10_000_000 / BATCH);
    tokio::join!(
        fill(&db, batches.clone().step_by(2)),
        fill(&db, batches.skip(1).step_by(2))
    );
    db.sql(&format!(
        "SELECT count(*) FROM outbox.erase(ARRAY(SELECT n FROM generate_series(1::bigint, {}) n WHERE n % 100 <> 0), 'asked')",
        plan.size(100_000)
    ))
    .await;
    db.sql("ANALYZE").await;
    let least = plan.size(90_000);
    db.expect(
        &format!("SELECT sum(blocked) > {least} FROM outbox.stats"),
        "t",
    )
    .await;

    let api = Api::start(&db).await;
    for (page, paths) in plan.turns(&PAGES) {
        let started = Instant::now();
        for path in paths {
            api.get(path).await;
        }
        report.add(
            "The console with ten million entries, ms",
            page,
            started.elapsed().as_secs_f64() * 1e3,
        );
    }
}
