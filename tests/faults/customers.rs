//! Drives the example service, which adds, rotates, disables and removes customers' endpoints. Then
//! checks what each customer has got against the service's own tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rand::prelude::*;
use serde_json::{Value, json};
use standardwebhooks::Webhook;
use tokio::task::{JoinHandle, block_in_place};

use super::pace::Pace;
use super::waits::SERVICE;
use crate::harness::{Call, Endpoint, PATIENCE, Process, Session, free_port, pause, python};

/// Few names, so that each passes from customer to customer many times.
const NAMES: u32 = 8;
const MOST_ORDERS_AT_ONCE: usize = 20;

pub struct Customers {
    receiver: Endpoint,
    driver: JoinHandle<()>,
    stopping: Arc<AtomicBool>,
    _service: Process,
}

impl Customers {
    pub async fn start(database_url: &str, seed: u64, pace: Arc<Pace>) -> Self {
        let (port, for_receiver) = (free_port(), pace.clone());
        let mut service = Process::start(
            python("clients/python/webhook_service.py")
                .env("DATABASE_URL", database_url)
                .env("PGAPPNAME", SERVICE)
                .env("PORT", port.to_string()),
        );
        block_in_place(|| service.await_port(port));
        let receiver = Endpoint::with_status(move |_| match rand::random_range(0..100) {
            _ if for_receiver.finished.load(SeqCst) => 200,
            0 => 410,
            1..4 => 503,
            _ => 200,
        })
        .await;
        let stopping = Arc::<AtomicBool>::default();
        let driver = Driver {
            service: format!("http://127.0.0.1:{port}"),
            receiver: receiver.url.clone(),
            database_url: database_url.into(),
            client: reqwest::Client::new(),
        };
        Customers {
            driver: tokio::spawn(driver.run(seed, pace, stopping.clone())),
            receiver,
            stopping,
            _service: service,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.driver.is_finished()
    }

    /// Panics if a guarantee was broken, and otherwise returns a summary.
    pub async fn check(self, session: &Session) -> String {
        self.stopping.store(true, SeqCst);
        self.driver.await.unwrap();
        let open = "SELECT count(*) FROM outbox.pending WHERE destination ^@ 'customer-'";
        session.until(open, "0").await;

        let sql = "SELECT id, url, name IS NULL,
                          ARRAY(SELECT secret FROM customer_secrets WHERE customer = c.id),
                          ARRAY(SELECT id::bigint FROM customer_orders WHERE customer = c.id ORDER BY id),
                          ARRAY(SELECT cart FROM customer_orders WHERE customer = c.id ORDER BY id)
                   FROM customers c";
        let mut calls = BTreeMap::<_, Vec<Call>>::new();
        for call in self.receiver.calls() {
            let url = format!("{}{}", self.receiver.url, call.path);
            calls.entry(url).or_default().push(call);
        }
        let (mut arrived, mut given_up) = (0, 0);
        for row in session.client.query(sql, &[]).await.unwrap() {
            let (customer, is_removed, secrets): (i32, bool, Vec<String>) =
                (row.get(0), row.get(2), row.get(3));
            let (mut seen, mut got) = (BTreeSet::new(), BTreeMap::<_, Vec<i64>>::new());
            for call in calls.remove(row.get::<_, &str>(1)).unwrap_or_default() {
                let event: Value = serde_json::from_slice(&call.body).unwrap();
                assert_eq!(event["customer"], customer, "sent to the wrong customer");
                assert!(is_signed(&call, &secrets), "signed with another's secret");
                let order = event["order"].as_i64().unwrap();
                if call.status == 200 && seen.insert(order) {
                    got.entry(call.key().to_owned()).or_default().push(order);
                }
            }
            let mut ordered = BTreeMap::<String, Vec<i64>>::new();
            for (order, cart) in std::iter::zip(row.get::<_, Vec<_>>(4), row.get::<_, Vec<_>>(5)) {
                ordered.entry(cart).or_default().push(order);
            }
            // A customer who was removed has got the start of each cart's orders, with no gap.
            for (cart, orders) in ordered {
                let got = got.remove(&cart).unwrap_or_default();
                let due = if is_removed { got.len() } else { orders.len() };
                assert_eq!(Some(&got[..]), orders.get(..due), "customer {customer}");
                (arrived, given_up) = (arrived + due, given_up + orders.len() - due);
            }
            assert!(got.is_empty(), "never committed: {got:?}");
        }
        assert!(calls.is_empty() && arrived > 0);
        let changes = session
            .sql(
                "SELECT format('%s added, %s rotations, %s removed, %s disabled by a 410', count(*),
                               (SELECT count(*) FROM customer_secrets) - count(*), count(*) - count(name),
                               (SELECT count(*) FROM outbox.audit WHERE reason ^@ 'disabled after'))
                 FROM customers",
            )
            .await;
        format!(
            "customers: {changes}; {arrived} orders arrived, and {given_up} were given up at a removal"
        )
    }
}

/// `Webhook::verify` would refuse a call that is minutes old.
fn is_signed(call: &Call, secrets: &[String]) -> bool {
    let (id, time) = (call.header("webhook-id"), call.header("webhook-timestamp"));
    let expected = |secret: &String| {
        let webhook = Webhook::new(secret).unwrap();
        webhook.sign(id, time.parse().unwrap(), &call.body).unwrap()
    };
    let expected: Vec<_> = secrets.iter().map(expected).collect();
    let mut signatures = call.header("webhook-signature").split(' ');
    signatures.all(|signature| expected.iter().any(|other| other == signature))
}

struct Driver {
    service: String,
    receiver: String,
    database_url: String,
    client: reqwest::Client,
}

impl Driver {
    async fn run(self, seed: u64, pace: Arc<Pace>, stopping: Arc<AtomicBool>) {
        let mut random = StdRng::seed_from_u64(seed);
        for step in 0.. {
            let name = random.random_range(0..NAMES);
            match random.random_range(0..100) {
                _ if stopping.load(SeqCst) => return,
                // A late report of a 410 can still disable an endpoint, so this goes on to the end.
                _ if pace.finished.load(SeqCst) => {
                    self.call("POST", name, "/enable", Value::Null).await
                }
                0..12 => {
                    let url = format!("{}/{step}", self.receiver);
                    self.call("PUT", name, "", json!({ "url": url })).await;
                    self.shorten_lease(name).await;
                }
                12..15 => self.call("DELETE", name, "", Value::Null).await,
                15..20 => self.call("POST", name, "/rotate", Value::Null).await,
                20..22 => self.call("POST", name, "/disable", Value::Null).await,
                22..34 => self.call("POST", name, "/enable", Value::Null).await,
                _ => {
                    let carts: Vec<_> = (0..random.random_range(1..=MOST_ORDERS_AT_ONCE))
                        .map(|_| random.random_range(0..3).to_string())
                        .collect();
                    self.call("POST", name, "/orders", json!({ "carts": carts }))
                        .await
                }
            }
            pause(30).await;
        }
    }

    /// The answer does not matter. The service's tables tell what has committed.
    async fn call(&self, method: &str, name: u32, path: &str, body: Value) {
        let url = format!("{}/{name}{path}", self.service);
        let request = self.client.request(method.parse().unwrap(), url);
        request.json(&body).timeout(PATIENCE).send().await.unwrap();
    }

    /// So that the run does not wait half a minute for each relay that it kills.
    async fn shorten_lease(&self, name: u32) {
        let configure = format!(
            "SELECT outbox.configure(destination, lease => '2 s') FROM outbox.destinations
             WHERE destination = 'customer-{name}' AND lease > '2 s'"
        );
        let session = Session::reconnect(&self.database_url).await;
        if let Err(error) = session.attempt(&configure).await {
            super::writer::assert_is_from_a_crash(&error);
        }
    }
}
