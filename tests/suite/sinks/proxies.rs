//! Calls follow the usual proxy variables, and credentials reach only whom they are for.

use outbox_tests::harness::*;

#[tokio::test]
async fn calls_go_through_the_proxy_that_the_environment_names() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let proxy = Endpoint::with_status(|call| {
        if call.path.starts_with("http://") {
            200
        } else {
            403
        }
    })
    .await;
    let mut settings = String::new();
    for (name, url) in [
        ("plain", "http://me:p%40ss@localhost:1/in"),
        ("tunnelled", "https://localhost:1/in"),
        ("exempt", &endpoint.url),
    ] {
        db.sql(&format!(
            "SELECT outbox.create_destination('{name}'), outbox.enqueue('t', '1', destination => '{name}')"
        ))
        .await;
        settings += &format!("destinations.{name}.http.url = '{url}'\n");
    }
    let proxy_url = proxy.url.replace("//", "//a:b@");
    let variables = [
        ("HTTP_PROXY", &*proxy_url),
        ("HTTPS_PROXY", &proxy_url),
        ("NO_PROXY", "127.0.0.1"),
    ];
    let _relay = Relay::spawn(&db.url, &settings, &variables);
    db.until(
        "SELECT status, last_failure IS NULL FROM outbox.entries ORDER BY id",
        "done|t open|f done|t",
    )
    .await;

    let credentials = |call: &Call| {
        format!(
            "{}|{}",
            call.header("proxy-authorization"),
            call.header("authorization")
        )
    };
    let at_proxy = |path: &str| {
        proxy
            .calls()
            .iter()
            .find(|call| call.path == path)
            .map(credentials)
    };
    assert_eq!(
        at_proxy("http://localhost:1/in").unwrap(),
        "Basic YTpi|Basic bWU6cEBzcw=="
    );
    assert_eq!(at_proxy("localhost:1").unwrap(), "Basic YTpi|");
    assert_eq!(credentials(&endpoint.calls()[0]), "|");
}
