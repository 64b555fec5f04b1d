use std::sync::{Arc, Mutex};

use super::{Broker, record};
use crate::harness::{Endpoint, Link, Proxy, Record, pause};

pub struct Receiver {
    endpoint: Endpoint,
    proxy: Proxy,
    topics: Arc<Mutex<Vec<String>>>,
}

impl Broker for Receiver {
    const NAME: &str = "HTTP";

    async fn start() -> Self {
        let topics = Arc::<Mutex<Vec<String>>>::default();
        let open = topics.clone();
        let endpoint = Endpoint::with_status(move |call| {
            match open
                .lock()
                .unwrap()
                .iter()
                .any(|topic| topic == call.header("outbox-topic"))
            {
                false => 503,
                true if call.body.len() > 1 << 20 => 413,
                true => 200,
            }
        })
        .await;
        Receiver {
            proxy: Proxy::to(endpoint.port).await,
            endpoint,
            topics,
        }
    }

    fn settings(&self) -> String {
        format!(
            "[destinations.default.http]\nurl = 'http://127.0.0.1:{}'\n",
            self.proxy.port
        )
    }

    async fn open(&mut self, topic: &str) {
        self.topics.lock().unwrap().push(topic.into());
    }

    async fn arrivals(&mut self, _: &str) -> Vec<Record> {
        let calls = self.endpoint.accepted();
        let records = calls.iter().map(|call| {
            let names = call
                .headers
                .keys()
                .map(|name| (name.as_str(), name.as_str()))
                .chain([("id", "idempotency-key")]);
            record(
                &call.body,
                names.map(|(name, header)| (name.into(), call.header(header).into())),
            )
        });
        records.collect()
    }

    fn freeze(&self) {
        self.proxy.set(Link::Silent);
    }

    async fn restart(&mut self) {
        self.proxy.set(Link::Cut);
        pause(200).await;
        self.proxy.set(Link::Up);
    }
}
