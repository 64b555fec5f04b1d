//! The admin API.

use base64::Engine as _;
use base64::prelude::*;
use outbox_tests::harness::*;
use serde_json::{Value, json};

use super::stage::{AUDIENCE, FIRST, Provider, Stage};

#[tokio::test]
async fn it_is_off_unless_configured() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let relay = Relay::http(&db, &endpoint.url, "").await;
    assert_eq!(
        (
            relay.get("/admin/outbox/stats").await.0,
            relay.get("/admin/outbox/console/").await.0
        ),
        (404, 404)
    );
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn every_described_route_needs_a_token_with_its_scope() {
    let stage = Stage::start().await;
    let (_, description) = stage.call("", "/openapi.json", Value::Null).await;
    let paths = description["paths"].as_object().unwrap();
    stage
        .db
        .sql("SELECT outbox.create_destination('partner'), outbox.set_endpoint('acme', 'https://acme.example/')")
        .await;
    assert!(paths.len() > 13);
    for (path, methods) in paths {
        let (method, operation) = methods.as_object().unwrap().iter().next().unwrap();
        let path = path
            .replace("{id}", &FIRST.to_string())
            .replace("/endpoints/{destination}", "/endpoints/acme")
            .replace("{destination}", "partner");
        let body = match (method.as_str(), path.starts_with("/destinations")) {
            ("get", _) => Value::Null,
            (_, true) => json!({ "reason": "test" }),
            _ => json!({ "ids": [], "reason": "test", "to": "partner" }),
        };
        assert_eq!(stage.call("", &path, body.clone()).await.0, 401, "{path}");
        let needed = operation["security"][0]["token"][0].as_str();
        for scope in ["outbox:read", "outbox:replay", "outbox:admin"] {
            let token = stage.provider.token("script", AUDIENCE, scope).await;
            let allowed = scope == "outbox:admin" || needed.is_none_or(|needed| needed == scope);
            let (status, answer) = stage.call(&token, &path, body.clone()).await;
            assert_eq!(
                status,
                if allowed { 200 } else { 403 },
                "{scope} on {path}: {answer}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn only_valid_tokens_pass_also_after_the_keys_rotate() {
    let stage = Stage::start().await;
    let token = async |provider: &Provider, client, audience| {
        provider.token(client, audience, "outbox:read").await
    };
    let (good, expiring) = (
        token(&stage.provider, "script", AUDIENCE).await,
        token(&stage.provider, "short-lived", AUDIENCE).await,
    );
    let [header, claims, signature] = good.split('.').collect::<Vec<_>>()[..] else {
        panic!("{good}")
    };
    let encode = |text: &str| BASE64_URL_SAFE_NO_PAD.encode(text);
    let raised = encode(
        &String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap())
            .unwrap()
            .replace("outbox:read", "outbox:admin"),
    );
    for (bad, why) in [
        (
            format!("{}.{claims}.", encode(r#"{"alg":"none"}"#)),
            "no signed JWT",
        ),
        (
            format!("{}.{claims}.{signature}", encode(r#"{"alg":"HS256"}"#)),
            "public keys",
        ),
        (format!("{header}.{raised}.{signature}"), "InvalidSignature"),
        (
            token(&stage.provider, "script", "urn:other").await,
            "InvalidAudience",
        ),
        (
            token(&stage.provider, "foreign", AUDIENCE).await,
            "InvalidIssuer",
        ),
        (
            token(
                &Provider::start(free_port(), &stage.api),
                "script",
                AUDIENCE,
            )
            .await,
            "key is unknown",
        ),
    ] {
        let (status, answer) = stage.call(&bad, "/stats", Value::Null).await;
        assert!(
            status == 401 && answer["error"].as_str().unwrap().contains(why),
            "{why}: {answer}"
        );
    }
    assert_eq!(stage.call(&good, "/stats", Value::Null).await.0, 200);
    let has_expired = async || {
        stage
            .call(&expiring, "/stats", Value::Null)
            .await
            .1
            .to_string()
            .contains("ExpiredSignature")
            .then_some(())
    };
    eventually("the token to expire", has_expired).await;

    let mut stage = stage;
    stage.provider = Provider::start(free_port(), &stage.api);
    stage.provider = Provider::start(stage.provider_port, &stage.api);
    let fresh = token(&stage.provider, "script", AUDIENCE).await;
    eventually("the new key", async || {
        (stage.call(&fresh, "/stats", Value::Null).await.0 == 200).then_some(())
    })
    .await;
    assert_eq!(stage.call(&good, "/stats", Value::Null).await.0, 401);
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn payloads_need_their_scope_and_changes_are_audited_with_the_subject() {
    let stage = Stage::start().await;
    let [read, payloads, admin] = ["outbox:read", "outbox:payloads", "outbox:admin"]
        .map(|scope| stage.provider.token("script", AUDIENCE, scope));
    let (read, payloads, admin, path) = (
        read.await,
        payloads.await,
        admin.await,
        format!("/entries/{}", FIRST + 2),
    );
    let entry = stage.call(&read, &path, Value::Null).await.1;
    assert_eq!(
        json!([entry["id"], entry["twins"][0]["id"]]),
        json!([(FIRST + 2).to_string(), (FIRST + 5).to_string()])
    );
    for path in [&path, "/entries", "/blocked"] {
        let answer = stage.call(&read, path, Value::Null).await.1.to_string();
        assert!(
            answer.contains("HTTP 422") && !answer.contains("19.9") && !answer.contains("north"),
            "{answer}"
        );
    }
    assert_has(
        stage.call(&payloads, &path, Value::Null).await.1["payload"]
            .as_str()
            .unwrap(),
        "19.90",
    );
    assert_eq!(
        stage
            .call(&read, "/entries?key=order-1&limit=1", Value::Null)
            .await
            .1[0]["type"],
        "order.paid.v1"
    );

    for (token, status) in [(&read, 403), (&payloads, 200)] {
        assert_eq!(
            stage
                .call(token, "/entries?header=tenant%3Dnorth", Value::Null)
                .await
                .0,
            status
        );
    }

    for (path, body, status) in [
        ("/reopen", json!({ "ids": [FIRST] }), 400),
        (
            "/erase",
            json!({ "filter": {}, "reason": "everything" }),
            400,
        ),
        (
            "/erase",
            json!({ "filter": { "kye": "a" }, "reason": "misspelt" }),
            422,
        ),
        (
            "/destinations/absent/pause",
            json!({ "reason": "test" }),
            404,
        ),
        ("/entries?message_id=no", Value::Null, 400),
        ("/audit?key=order-1", Value::Null, 400),
        ("/blocked?limit=1", Value::Null, 400),
        ("/blocked?status=done", Value::Null, 400),
        ("/entries/1", Value::Null, 404),
    ] {
        assert_eq!(stage.call(&admin, path, body).await.0, status, "{path}");
    }
    let (_, answer) = stage
        .call(
            &admin,
            "/reopen",
            json!({ "filter": { "failure": "422" }, "reason": "mended" }),
        )
        .await;
    assert_eq!(answer["counts"], json!({ "has_twin": 1, "reopened": 2 }));
    stage
        .db
        .expect(
            "SELECT DISTINCT actor, reason FROM outbox.audit WHERE action = 'reopen'",
            "script|mended",
        )
        .await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn a_search_goes_on_through_gaps_and_knows_its_last_page() {
    let stage = Stage::start().await;
    stage
        .db
        .sql("SELECT setval('outbox._message_id_seq', nextval('outbox._message_id_seq') + 20000),
                     outbox.enqueue(CASE WHEN n % 5 = 0 THEN 'rare' ELSE 't' END, '1') FROM generate_series(1, 20) n")
        .await;
    let token = stage
        .provider
        .token("script", AUDIENCE, "outbox:read")
        .await;
    let (mut found, mut path) = (Vec::new(), String::from("/search?topic=rare&limit=2"));
    loop {
        let page = stage.call(&token, &path, Value::Null).await.1;
        let ids = page["entries"].as_array().unwrap().iter();
        found.extend(ids.map(|entry| entry["id"].as_str().unwrap().to_owned()));
        let Some(next) = page["next_id"].as_str() else {
            break;
        };
        path = format!("/search?topic=rare&limit=2&before={next}");
    }
    stage
        .db
        .expect(
            "SELECT id FROM outbox.entries WHERE topic = 'rare' ORDER BY id DESC",
            &found.join(" "),
        )
        .await;
    let page = stage
        .call(&token, "/search?key=order-1&limit=2", Value::Null)
        .await
        .1;
    assert_eq!(
        json!([page["entries"][1]["status"], page["next_id"]]),
        json!(["blocked", null])
    );
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn the_audit_trail_is_searched_and_a_bulk_action_is_one_line() {
    let stage = Stage::start().await;
    stage.db.enqueue_many("t", 2500, "n").await;
    stage
        .db
        .until("SELECT pending FROM outbox.stats", "1")
        .await;
    for command in [
        "pause --actor Ann",
        "erase --topic t --reason asked --actor Bo",
        "resume --actor Ann",
    ] {
        cli(&stage.db.url, command).await.exits(0);
    }
    stage.db.configure("retention => '0'").await;
    stage.db.sql("SELECT outbox.housekeep()").await;
    let token = stage
        .provider
        .token("script", AUDIENCE, "outbox:read")
        .await;
    let get = async |path: &str| {
        stage
            .call(&token, path, Value::Null)
            .await
            .1
            .as_array()
            .unwrap()
            .clone()
    };
    let lines = async |filter: &str| {
        let lines = get(&format!("/audit/lines?{filter}")).await;
        json!(
            lines
                .iter()
                .map(|line| [&line["command"], &line["rows"]])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        lines("since=1h").await,
        json!([
            ["configure", 1],
            ["resume", 1],
            ["erase", 2500],
            ["pause", 1],
            ["allow", 1],
            ["allow", 1],
            ["configure", 1]
        ])
    );
    assert_eq!(lines("who=ann&action=Pause").await, json!([["pause", 1]]));
    assert_eq!(
        lines(&format!("entry_id=%20{}", FIRST + 99)).await,
        json!([["erase", 1]])
    );
    let bulk = &get("/audit/lines").await[2];
    let [from, before] = ["id", "before_id"].map(|name| bulk[name].as_str().unwrap());
    assert_eq!(
        lines(&format!("from={from}&before={before}")).await,
        json!([["erase", 2500]])
    );
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn a_token_with_prefixed_scopes_its_audience_elsewhere_and_a_list_in_its_header_passes() {
    let stage = Stage::with(
        "audience = 'prefixed'\naudience_claim = 'client_id'\nscope_prefix = 'api://outbox/'",
    )
    .await;
    let me = async |client| {
        let token = stage.provider.token(client, AUDIENCE, "outbox:read").await;
        stage.call(&token, "/me", Value::Null).await
    };
    assert_eq!(me("prefixed").await.1["scopes"], json!(["outbox:read"]));
    assert_eq!(me("script").await.0, 401);
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn a_receivers_answer_needs_the_right_to_read_payloads() {
    const ANSWER: &str = "delivery address";
    let stage = Stage::start().await;
    let preview = json!({"filter": {"failure": "HTTP 422"}, "reason": "why", "dry_run": true});
    for (scope, sees_answers) in [("outbox:read", false), ("outbox:payloads", true)] {
        let scopes = format!("{scope} outbox:replay");
        let token = stage.provider.token("script", AUDIENCE, &scopes).await;
        for (path, body) in [
            ("/blocked", Value::Null),
            ("/failures", Value::Null),
            ("/entries", Value::Null),
            ("/search", Value::Null),
            (&format!("/entries/{FIRST}"), Value::Null),
            ("/reopen", preview.clone()),
        ] {
            let shown = stage.call(&token, path, body).await.1.to_string();
            assert_has(&shown, "HTTP 422 Unprocessable Entity");
            assert_eq!(
                shown.contains(ANSWER),
                sees_answers,
                "{scope} {path}: {shown}"
            );
        }
        let found = stage
            .call(&token, "/entries?failure=delivery", Value::Null)
            .await
            .1;
        assert_eq!(found != json!([]), sees_answers);
    }
}
