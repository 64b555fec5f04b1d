//! nats-server with JetStream, alone or as a cluster. The relay connects with a password, over TLS.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_nats::jetstream::{self, stream};
use futures_util::{StreamExt, TryStreamExt, stream::iter};
use nix::sys::signal::Signal;

use super::{Broker, Measured, record};
use crate::harness::{Authority, Process, Record, cache, eventually, free_port, scratch};

/// Which nats-server program runs, and how many servers. Every server has a replica of each stream.
pub trait NatsSetup {
    const NAME: &str;
    const SERVERS: usize;
    const KEEPS_MESSAGES_IN_A_CRASH: bool = true;

    fn program() -> PathBuf;
}

/// One server from Debian's package, so no Go toolchain is needed to build it.
pub struct Single;
pub struct Current;
/// Versions 2.10.14 to 2.10.29 remember the id of a message that a full stream has refused.
pub struct FalseDuplicates;

impl NatsSetup for Single {
    const NAME: &str = "NATS";
    const SERVERS: usize = 1;

    fn program() -> PathBuf {
        "/usr/sbin/nats-server".into()
    }
}

impl NatsSetup for Current {
    const NAME: &str = "NATS 2.15 with three replicas";
    const SERVERS: usize = 3;

    fn program() -> PathBuf {
        cache().join("nats-2.15.3/nats-server")
    }
}

impl NatsSetup for FalseDuplicates {
    const NAME: &str = "NATS 2.10 with three replicas";
    const SERVERS: usize = 3;
    /// After a crash, one of its replicas can store some messages a second time. The replicas then
    /// number their messages differently, and confirmed ones can go missing.
    const KEEPS_MESSAGES_IN_A_CRASH: bool = false;

    fn program() -> PathBuf {
        cache().join("nats-2.10.27/nats-server")
    }
}

struct Server {
    file: PathBuf,
    port: u16,
    process: Option<Process>,
}

pub struct Nats<Setup = Single> {
    /// Clients connect to the first server.
    servers: Vec<Server>,
    root: String,
    is_frozen: AtomicBool,
    restarts: usize,
    setup: PhantomData<Setup>,
}

impl<Setup: NatsSetup> Nats<Setup> {
    /// Starts each server that is not running.
    fn launch(&mut self) {
        for server in &mut self.servers {
            server.process.get_or_insert_with(|| {
                let mut command = Command::new(Setup::program());
                let mut process = Process::start(command.arg("-c").arg(&server.file));
                process.await_start(|process| process.log().contains("Server is ready"));
                process
            });
        }
    }

    /// A stream that refuses new messages when it has `most_messages`; -1 is no limit.
    fn stream(name: &str, most_messages: i64) -> stream::Config {
        stream::Config {
            name: name.into(),
            subjects: vec![name.into()],
            num_replicas: Setup::SERVERS,
            discard: stream::DiscardPolicy::New,
            max_messages: most_messages,
            ..Default::default()
        }
    }

    /// A cluster answers only once it has elected its leaders.
    async fn await_stream(&self, name: &str) -> stream::Stream {
        let context = self.context().await;
        eventually("the stream", async || context.get_stream(name).await.ok()).await
    }

    async fn context(&self) -> jetstream::Context {
        let options =
            async_nats::ConnectOptions::with_user_and_password("relay".into(), "hunter2/".into());
        jetstream::new(
            options
                .add_root_certificates(self.root.clone().into())
                .connect(format!("tls://localhost:{}", self.port()))
                .await
                .unwrap(),
        )
    }
}

impl<Setup: NatsSetup> Broker for Nats<Setup> {
    const NAME: &str = Setup::NAME;

    async fn start() -> Self {
        let authority = Authority::default();
        let (certificate, key) = authority.issue("localhost");
        let routes: Vec<_> = (0..Setup::SERVERS)
            .map(|_| format!("127.0.0.1:{}", free_port()))
            .collect();
        let server = |(number, route): (usize, &String)| {
            let (folder, port) = (scratch("nats"), free_port());
            let mut settings = format!(
                "server_name: n{number}\nlisten: 127.0.0.1:{port}\njetstream {{ store_dir: {folder:?} }}\n\
                 authorization {{ user: relay, password: 'hunter2/' }}\ntls {{ cert_file: {certificate:?}, key_file: {key:?} }}\n"
            );
            if Setup::SERVERS > 1 {
                // `no_advertise`, because a client that learned the other servers' addresses would
                // bypass a test's proxy.
                let all: Vec<_> = routes
                    .iter()
                    .map(|route| format!("nats://{route}"))
                    .collect();
                settings += &format!(
                    "cluster {{ name: test, listen: {route}, no_advertise: true, routes: {all:?} }}"
                );
            }
            let file = folder.join("settings");
            std::fs::write(&file, settings).unwrap();
            Server {
                file,
                port,
                process: None,
            }
        };
        let mut nats = Nats {
            servers: routes.iter().enumerate().map(server).collect(),
            root: authority.root(),
            is_frozen: AtomicBool::new(false),
            restarts: 0,
            setup: PhantomData,
        };
        nats.launch();
        nats
    }

    fn settings(&self) -> String {
        format!(
            "[destinations.default.nats]\nurl = 'tls://relay:hunter2%2F@localhost:{}'\nca_file = '{}'\n",
            self.port(),
            self.root
        )
    }

    async fn open(&mut self, topic: &str) {
        let mut context = self.context().await;
        // A cluster that has no leader yet does not answer at all.
        context.set_timeout(std::time::Duration::from_secs(1));
        let create = async || context.create_stream(Self::stream(topic, -1)).await.ok();
        eventually("a new stream", create).await;
    }

    async fn arrivals(&mut self, topic: &str) -> Vec<Record> {
        let stream = &self.await_stream(topic).await;
        let read = |number| async move {
            let get = async || stream.get_raw_message(number).await.ok();
            let message = eventually("a stored message", get).await;
            let headers = message.headers.iter();
            record(
                &message.payload,
                headers.map(|(name, values)| (name.to_string(), values[0].to_string())),
            )
        };
        // One request at a time would take minutes for a fault run's messages.
        iter(1..=stream.cached_info().state.last_sequence)
            .map(read)
            .buffered(200)
            .collect()
            .await
    }

    fn freeze(&self) {
        self.is_frozen.store(true, SeqCst);
        for server in &self.servers {
            server.process.as_ref().unwrap().signal(Signal::SIGSTOP);
        }
    }

    /// Restarts all servers if they are frozen. Otherwise restarts one, the next at each call.
    async fn restart(&mut self) {
        let are_all_meant = self.is_frozen.swap(false, SeqCst);
        for (number, server) in self.servers.iter_mut().enumerate() {
            if are_all_meant || number == self.restarts % Setup::SERVERS {
                server.process = None;
            }
        }
        self.restarts += 1;
        self.launch();
    }
}

impl<Setup: NatsSetup> Measured for Nats<Setup> {
    const KEEPS_MESSAGES_IN_A_CRASH: bool = Setup::KEEPS_MESSAGES_IN_A_CRASH;
    const HAS_A_LIMIT: bool = true;

    fn port(&self) -> u16 {
        self.servers[0].port
    }

    async fn limit(&self, topic: &str, most_messages: Option<usize>) {
        let config = Self::stream(topic, most_messages.map_or(-1, |most| most as i64));
        let context = self.context().await;
        let update = async || context.update_stream(&config).await.ok();
        eventually("the stream's new limit", update).await;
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
        self.await_stream(topic).await.cached_info().state.messages as usize
    }
}
