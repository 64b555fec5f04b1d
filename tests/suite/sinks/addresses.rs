//! A customer's URL leads only to allowed addresses. Every server here is the test's own.

use std::sync::{Arc, Mutex};

use outbox_tests::harness::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::relay::endpoints::{ON_LOOPBACK, set_and_enqueue};

const REFUSED: &str = "SELECT count(*) FROM outbox.entries WHERE last_failure LIKE '%not public, nor in allowed_networks'";

/// A proxy that makes tunnels to the customer. Returns its URL, and the request lines that it gets.
async fn tunnelling_proxy(customer: u16) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://a:b@{}", listener.local_addr().unwrap());
    let requests = Arc::<Mutex<Vec<String>>>::default();
    let recorded = requests.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await.unwrap() > 2 {}
            recorded
                .lock()
                .unwrap()
                .push(head.lines().next().unwrap().into());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut server = TcpStream::connect(("127.0.0.1", customer)).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut server).await },
            );
        }
    });
    (url, requests)
}

#[tokio::test]
async fn loopback_is_not_called_by_default_however_it_is_spelled_and_with_a_proxy_too() {
    for has_proxy in [false, true] {
        let (db, customer) = (Db::new().await, Endpoint::accepting().await);
        let (proxy, requests) = tunnelling_proxy(customer.port).await;
        let hosts = [
            "127.0.0.1",
            "localhost",
            "2130706433",
            "0x7f.1",
            "[::ffff:127.0.0.1]",
        ];
        for (n, host) in hosts.iter().enumerate() {
            let url = format!("http://{host}:{}/", customer.port);
            set_and_enqueue(&db, &n.to_string(), &url, "").await;
        }
        let variables = [("ALL_PROXY", &*proxy)];
        let _relay = Relay::spawn(&db.url, "[endpoints]", &variables[..has_proxy.into()]);
        db.until(REFUSED, &hosts.len().to_string()).await;
        assert!(customer.calls().is_empty() && requests.lock().unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_proxy_is_given_the_address_and_the_customer_none_of_its_credentials() {
    let (db, customer) = (Db::new().await, Endpoint::accepting().await);
    let (proxy, requests) = tunnelling_proxy(customer.port).await;
    let host = format!("localhost:{}", customer.port);
    set_and_enqueue(&db, "acme", &format!("http://{host}/in"), "").await;
    let _relay = Relay::spawn(&db.url, ON_LOOPBACK, &[("HTTP_PROXY", &proxy)]);
    db.until_drained().await;
    assert_eq!(
        *requests.lock().unwrap(),
        [format!("CONNECT 127.0.0.1:{} HTTP/1.1", customer.port)]
    );
    let call = &customer.calls()[0];
    assert_eq!(
        [
            &call.path,
            call.header("host"),
            call.header("proxy-authorization")
        ],
        ["/in", &host, ""]
    );
}
