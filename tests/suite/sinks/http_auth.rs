//! How an HTTP destination knows that a call is ours.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::Engine as _;
use base64::prelude::*;
use outbox_tests::harness::*;
use standardwebhooks::Webhook;

use crate::operator::stage::Provider;

#[tokio::test]
async fn the_standard_webhooks_library_accepts_either_secret_during_rotation() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let [old, new, other] =
        [1, 2, 3].map(|byte| format!("whsec_{}", BASE64_STANDARD.encode([byte; 32])));
    let file = scratch("secret").join("token");
    std::fs::write(&file, "s3cret\r\n").unwrap();
    let settings =
        format!("signing_secrets = ['{new}', '{old}']\nbearer_token = {{ file = {file:?} }}");
    db.sql(r#"SELECT outbox.enqueue('t', '{"é": 1}')"#).await;
    let _relay = Relay::http(&db, &endpoint.url, &settings).await;
    endpoint.until_calls(1).await;

    let call = &endpoint.calls()[0];
    let verifies = |secret: &str, body: &[u8]| {
        Webhook::new(secret)
            .unwrap()
            .verify(body, &call.headers)
            .is_ok()
    };
    assert!(verifies(&old, &call.body) && verifies(&new, &call.body));
    assert!(!verifies(&other, &call.body) && !verifies(&new, b"{}"));
    assert_eq!(call.header("authorization"), "Bearer s3cret");
}

#[tokio::test]
async fn an_oauth2_token_is_shared_and_replaced_when_refused() {
    let db = Db::new().await;
    let issued = Arc::new(AtomicUsize::new(0));
    let provider = Endpoint::start(move |_| {
        let token = format!("token{}", issued.fetch_add(1, SeqCst));
        async move { axum::Json(serde_json::json!({ "access_token": token, "expires_in": 3600 })) }
    })
    .await;
    let endpoint = Endpoint::with_status(|call| {
        if call.header("authorization") == "Bearer token1" {
            200
        } else {
            401
        }
    })
    .await;
    db.enqueue_many("t", 50, "n").await;
    let settings = format!(
        "oauth2 = {{ token_url = '{}', client_id = 'relay', client_secret = 'a:b', scope = 'x y' }}",
        provider.url
    );
    let _relay = Relay::http(&db, &endpoint.url, &settings).await;
    db.until(
        "SELECT status, max(attempts) FROM outbox.entries GROUP BY 1",
        "done|1",
    )
    .await;

    let grants = provider.calls();
    assert_eq!(
        (grants.len(), grants[0].text()),
        (2, "grant_type=client_credentials&scope=x+y")
    );
    assert_eq!(
        grants[0].header("authorization"),
        format!("Basic {}", BASE64_STANDARD.encode("relay:a%3Ab"))
    );
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn a_public_provider_that_wants_the_secret_in_the_body_works_beside_a_private_authority() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let (public, private, port) = (Authority::default(), Authority::default(), free_port());
    let (certificate, key) = public.issue("localhost");
    let _provider = Provider::with(
        port,
        &[
            &format!("https://localhost:{}/", free_port()),
            &certificate,
            &key,
            &endpoint.url,
        ],
    );
    let settings = format!(
        "[destinations.default.http]\nurl = '{}'\nca_file = '{}'\n[destinations.default.http.oauth2]\n\
         token_url = 'https://localhost:{port}/token'\nclient_id = 'posting'\nclient_secret = 'secret'\nclient_auth = 'post'",
        endpoint.url,
        private.root()
    );
    db.enqueue("k").await;
    let _relay = Relay::spawn(&db.url, &settings, &[("SSL_CERT_FILE", &public.root())]);
    db.until_drained().await;
    assert_has(endpoint.calls()[0].header("authorization"), "Bearer ");
}

#[tokio::test]
async fn a_token_request_that_timed_out_does_not_excuse_a_conflict() {
    let (db, endpoint) = (Db::new().await, Endpoint::with_status(|_| 409).await);
    db.configure("retry_delay => '1 day', retry_delay_max => '1 day'")
        .await;
    let requests = Arc::new(AtomicUsize::new(0));
    let provider = Endpoint::start(move |_| {
        let is_first = requests.fetch_add(1, SeqCst) == 0;
        async move {
            pause(if is_first { 60_000 } else { 0 }).await;
            axum::Json(serde_json::json!({ "access_token": "token" }))
        }
    })
    .await;
    db.enqueue("k").await;
    let settings = format!(
        "timeout = '4s'\noauth2 = {{ token_url = '{}', client_id = 'relay', client_secret = 's' }}",
        provider.url
    );
    let _relay = Relay::http(&db, &endpoint.url, &settings).await;
    db.until("SELECT attempts FROM outbox.entries", "1").await;
    db.expect("SELECT status FROM outbox.entries", "blocked")
        .await;
}
