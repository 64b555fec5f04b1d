//! nats-server with JetStream. The relay has a password, and TLS.

use std::path::PathBuf;
use std::process::Command;

use async_nats::jetstream::{self, stream};
use futures_util::{StreamExt, TryStreamExt, stream::iter};
use nix::sys::signal::Signal;

use super::{Broker, Measured, record};
use crate::harness::{Authority, Process, Record, free_port, scratch};

pub struct Nats {
    file: PathBuf,
    port: u16,
    root: String,
    process: Option<Process>,
}

impl Nats {
    async fn context(&self) -> jetstream::Context {
        let options =
            async_nats::ConnectOptions::with_user_and_password("relay".into(), "hunter2/".into());
        jetstream::new(
            options
                .add_root_certificates(self.root.clone().into())
                .connect(format!("tls://localhost:{}", self.port))
                .await
                .unwrap(),
        )
    }
}

impl Broker for Nats {
    const NAME: &str = "NATS";

    async fn start() -> Self {
        let (folder, port, authority) = (scratch("nats"), free_port(), Authority::default());
        let (certificate, key) = authority.issue("localhost");
        let settings = format!(
            "listen: 127.0.0.1:{port}\njetstream {{ store_dir: {folder:?} }}\n\
             authorization {{ user: relay, password: 'hunter2/' }}\ntls {{ cert_file: {certificate:?}, key_file: {key:?} }}"
        );
        let mut nats = Nats {
            file: folder.join("settings"),
            port,
            root: authority.root(),
            process: None,
        };
        std::fs::write(&nats.file, settings).unwrap();
        nats.restart().await;
        nats
    }

    fn settings(&self) -> String {
        format!(
            "[destinations.default.nats]\nurl = 'tls://relay:hunter2%2F@localhost:{}'\nca_file = '{}'\n",
            self.port, self.root
        )
    }

    async fn open(&mut self, topic: &str) {
        let config = stream::Config {
            name: topic.into(),
            subjects: vec![topic.into()],
            ..Default::default()
        };
        self.context().await.create_stream(config).await.unwrap();
    }

    async fn arrivals(&mut self, topic: &str) -> Vec<Record> {
        let (stream, mut records) = (
            self.context().await.get_stream(topic).await.unwrap(),
            Vec::new(),
        );
        for number in 1..=stream.cached_info().state.last_sequence {
            let message = stream.get_raw_message(number).await.unwrap();
            records.push(record(
                &message.payload,
                message
                    .headers
                    .iter()
                    .map(|(name, values)| (name.to_string(), values[0].to_string())),
            ));
        }
        records
    }

    fn freeze(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGSTOP);
    }

    async fn restart(&mut self) {
        self.process = None;
        let process = self.process.insert(Process::start(
            Command::new("/usr/sbin/nats-server")
                .arg("-c")
                .arg(&self.file),
        ));
        process.await_start(|process| process.log().contains("Server is ready"));
    }
}

impl Measured for Nats {
    fn port(&self) -> u16 {
        self.port
    }

    async fn publish_alone(&self, topic: &str, payload: &str, count: usize) {
        let (context, payload) = (
            &self.context().await,
            &bytes::Bytes::from(payload.to_owned()),
        );
        let publish = async |number: usize| {
            let mut headers = async_nats::HeaderMap::new();
            headers.insert(async_nats::header::NATS_MESSAGE_ID, number.to_string());
            context
                .publish_with_headers(topic.to_owned(), headers, payload.clone())
                .await?
                .await
                .map(drop)
        };
        iter(0..count)
            .map(publish)
            .buffer_unordered(2000)
            .try_collect::<()>()
            .await
            .unwrap();
    }

    async fn count(&self, topic: &str) -> usize {
        self.context()
            .await
            .get_stream(topic)
            .await
            .unwrap()
            .cached_info()
            .state
            .messages as usize
    }
}
