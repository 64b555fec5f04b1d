//! A relay with its admin API, a real OpenID provider, and some blocked entries.

use std::process::Command;

use outbox_tests::harness::*;
use serde_json::Value;

pub const FIRST: i64 = (1 << 53) + 1;
pub const AUDIENCE: &str = "urn:outbox";

/// `FIRST` and the two after it are blocked for one reason, the third with a twin; one more for another.
pub async fn with_blocked_entries() -> Db {
    let db = Db::new().await;
    db.configure("on_blocked => 'hold'").await;
    db.sql(&format!(
        r#"SELECT setval('outbox._message_id_seq', {FIRST} - 1);
           SELECT outbox.enqueue('orders', '{{"total": 19.90, "note": "<img src=x onerror=alert(1)>"}}', 'order-' || n,
                                 'order.created.v1', '{{"tenant": "north"}}', 'create-' || n) FROM generate_series(1, 4) n;
           SELECT outbox.block(lease_id, id, CASE key WHEN 'order-4' THEN 'HTTP 410 Gone: this shop is closed'
               ELSE 'HTTP 422 Unprocessable Entity: order ' || right(key, 1) || ' has no delivery address' END) FROM outbox.claim();
           SELECT outbox.enqueue('orders', '{{}}', 'order-1', 'order.paid.v1'), outbox.enqueue('orders', '{{}}', idempotency_key => 'create-3')"#
    ))
    .await;
    db
}

pub struct Provider {
    pub issuer: String,
    _process: Process,
}

impl Provider {
    pub fn start(port: u16, redirect: &str) -> Self {
        Self::with(port, &[redirect])
    }

    /// The arguments are those of `provider.js`.
    pub fn with(port: u16, arguments: &[&str]) -> Self {
        let mut process = Process::start(
            Command::new("node")
                .arg(repository().join("tests/suite/browser/provider.js"))
                .arg(port.to_string())
                .args(arguments),
        );
        process.await_port(port);
        Provider {
            issuer: format!("http://127.0.0.1:{port}"),
            _process: process,
        }
    }

    pub async fn token(&self, client: &str, audience: &str, scope: &str) -> String {
        let request = reqwest::Client::new()
            .post(format!("{}/token", self.issuer))
            .basic_auth(client, Some("secret"));
        let request = request.form(&[
            ("grant_type", "client_credentials"),
            ("resource", audience),
            ("scope", scope),
        ]);
        let answer: Value = request.send().await.unwrap().json().await.unwrap();
        answer["access_token"]
            .as_str()
            .unwrap_or_else(|| panic!("{answer}"))
            .into()
    }
}

pub struct Stage {
    pub db: Db,
    pub endpoint: Endpoint,
    pub api: String,
    pub provider: Provider,
    pub provider_port: u16,
    _relay: Relay,
}

impl Stage {
    pub async fn start() -> Self {
        Self::with(&format!("audience = '{AUDIENCE}'")).await
    }

    /// `admin` continues that section.
    pub async fn with(admin: &str) -> Self {
        let (db, endpoint, provider_port) = (
            with_blocked_entries().await,
            Endpoint::accepting().await,
            free_port(),
        );
        let settings = format!(
            "destinations.default.http.url = '{}'\n[admin]\nissuer = 'http://127.0.0.1:{provider_port}'\nrights_claim = 'scope'\n{admin}\n\
             database_url = '{}'\nconsole = {{ client_id = 'console', parameters.resource = '{AUDIENCE}' }}",
            endpoint.url,
            db.url_as("operator").await
        );
        let relay = Relay::start(&db.url_as("worker").await, &settings).await;
        let api = format!("{}/admin/outbox", relay.url);
        let provider = Provider::start(provider_port, &format!("{api}/console/"));
        db.until("SELECT pending FROM outbox.stats", "1").await;
        Stage {
            db,
            endpoint,
            api,
            provider,
            provider_port,
            _relay: relay,
        }
    }

    /// A POST if there is a body.
    pub async fn call(&self, token: &str, path: &str, body: Value) -> (u16, Value) {
        let (client, url) = (reqwest::Client::new(), format!("{}{path}", self.api));
        let request = if body.is_null() {
            client.get(url)
        } else {
            client.post(url).json(&body)
        };
        let response = if token.is_empty() {
            request
        } else {
            request.bearer_auth(token)
        }
        .send()
        .await
        .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }
}
