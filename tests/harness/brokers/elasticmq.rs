//! ElasticMQ, which speaks SQS, with one FIFO queue for all topics. A restart empties it.

use std::process::Command;

use aws_sdk_sqs::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_sqs::types::{QueueAttributeName, SendMessageBatchRequestEntry};
use futures_util::{StreamExt, stream::iter};
use nix::sys::signal::Signal;

use super::{Broker, Measured, record};
use crate::harness::{Process, Record, cache, eventually, free_port};

const QUEUE: &str = "events.fifo";

pub struct ElasticMq {
    port: u16,
    client: aws_sdk_sqs::Client,
    has_queue: bool,
    read: Vec<Record>,
    process: Option<Process>,
}

impl ElasticMq {
    fn url(&self) -> String {
        format!("http://127.0.0.1:{}/000000000000/{QUEUE}", self.port)
    }
}

impl Broker for ElasticMq {
    const NAME: &str = "SQS";
    const TAKES_ANY_BYTES: bool = false;

    async fn start() -> Self {
        let port = free_port();
        let config = aws_sdk_sqs::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .credentials_provider(Credentials::new("any", "any", None, None, "tests"))
            .region(Region::new("local"))
            .endpoint_url(format!("http://127.0.0.1:{port}"));
        let client = aws_sdk_sqs::Client::from_conf(config.build());
        let mut server = ElasticMq {
            port,
            client,
            has_queue: false,
            read: Vec::new(),
            process: None,
        };
        server.restart().await;
        server
    }

    fn settings(&self) -> String {
        format!(
            "[destinations.default.sqs]\nqueue_url = '{}'\nregion = 'local'\naccess_key_id = 'any'\nsecret_access_key = 'hunter2'\n",
            self.url()
        )
    }

    async fn open(&mut self, _: &str) {
        let create = self
            .client
            .create_queue()
            .queue_name(QUEUE)
            .attributes(QueueAttributeName::FifoQueue, "true");
        eventually("the queue", async || create.clone().send().await.ok()).await;
        self.has_queue = true;
    }

    async fn arrivals(&mut self, _: &str) -> Vec<Record> {
        loop {
            let receive = self
                .client
                .receive_message()
                .queue_url(self.url())
                .max_number_of_messages(10)
                .message_attribute_names("All");
            let messages = receive.send().await.unwrap().messages.unwrap_or_default();
            if messages.is_empty() {
                return self.read.clone();
            }
            for message in messages {
                let attributes = message.message_attributes.into_iter().flatten();
                self.read.push(record(
                    message.body.unwrap().as_bytes(),
                    attributes.map(|(name, value)| (name, value.string_value.unwrap())),
                ));
                self.client
                    .delete_message()
                    .queue_url(self.url())
                    .set_receipt_handle(message.receipt_handle)
                    .send()
                    .await
                    .unwrap();
            }
        }
    }

    fn freeze(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGSTOP);
    }

    async fn restart(&mut self) {
        self.process = None;
        let mut java = Command::new("java");
        java.args([
            "-Xmx512m",
            "-XX:-UsePerfData",
            "-XX:+UseSerialGC",
            "-Drest-stats.enabled=false",
            "-Drest-sqs.bind-hostname=127.0.0.1",
        ]);
        java.args([
            format!("-Drest-sqs.bind-port={}", self.port),
            format!("-Dnode-address.port={}", self.port),
        ]);
        java.arg("-cp")
            .arg(cache().join("elasticmq/*"))
            .arg("org.elasticmq.server.Main");
        self.process
            .insert(Process::start(&mut java))
            .await_port(self.port);
        if self.has_queue {
            self.open("").await;
        }
    }
}

impl Measured for ElasticMq {
    const KEEPS_MESSAGES_IN_A_CRASH: bool = false;

    fn port(&self) -> u16 {
        self.port
    }

    async fn publish_alone(&self, topic: &str, payload: &str, count: usize) {
        let message = |number: usize| {
            let message = SendMessageBatchRequestEntry::builder()
                .id(number.to_string())
                .message_body(payload);
            message
                .message_group_id(format!("{topic}-{number}"))
                .message_deduplication_id(format!("{topic}-{number}"))
                .build()
                .unwrap()
        };
        let send = async |first: usize| {
            let messages = (first..count.min(first + 10)).map(message).collect();
            let answer = self
                .client
                .send_message_batch()
                .queue_url(self.url())
                .set_entries(Some(messages))
                .send()
                .await;
            assert!(answer.unwrap().failed().is_empty());
        };
        iter((0..count).step_by(10))
            .for_each_concurrent(32, send)
            .await;
    }

    async fn count(&self, _: &str) -> usize {
        let name = QueueAttributeName::ApproximateNumberOfMessages;
        let answer = self
            .client
            .get_queue_attributes()
            .queue_url(self.url())
            .attribute_names(name.clone())
            .send()
            .await;
        answer.unwrap().attributes.unwrap()[&name].parse().unwrap()
    }
}
