//! RabbitMQ, with a durable queue for each topic on `amq.topic`. The relay connects over TLS.

use std::path::PathBuf;
use std::process::Command;

use futures_util::{StreamExt, stream::iter};
use lapin::options::{BasicGetOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection};
use nix::sys::signal::Signal;

use super::{Broker, Measured, record};
use crate::harness::{Authority, Process, Record, cache, free_port, output, scratch};

const NODE: &str = "test@localhost";

pub struct RabbitMq {
    folder: PathBuf,
    /// The ports for AMQP over TLS, for Erlang's distribution and for Erlang's port mapper.
    ports: [u16; 3],
    root: String,
    read: Vec<Record>,
    process: Option<Process>,
    /// Started here, because Erlang would otherwise start a port mapper that outlives the tests.
    _port_mapper: Process,
}

fn program(name: &str, port_mapper: u16) -> Command {
    let folder = cache().join("rabbitmq/bin");
    let mut command = Command::new(folder.join(name));
    command.env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
    command
        .env("ERL_EPMD_ADDRESS", "127.0.0.1")
        .env("ERL_EPMD_PORT", port_mapper.to_string());
    command
}

async fn bind(channel: &Channel, queue: &str, topic: &str) {
    channel
        .queue_bind(
            queue.into(),
            "amq.topic".into(),
            topic.into(),
            Default::default(),
            Default::default(),
        )
        .await
        .unwrap();
}

impl RabbitMq {
    fn url(&self) -> String {
        format!("amqps://relay:hunter2@localhost:{}", self.ports[0])
    }

    async fn channel(&self) -> (Connection, Channel) {
        let tls = lapin::tcp::OwnedTLSConfig {
            cert_chain: std::fs::read_to_string(&self.root).ok(),
            ..Default::default()
        };
        let builder = lapin::DefaultConnectionBuilder::new()
            .unwrap()
            .with_uri_str(self.url())
            .with_tls_config(tls);
        let connection = builder.connect().await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        (connection, channel)
    }

    /// Binds a second queue to the topic. That queue refuses every message.
    pub async fn bind_full_queue(&self, topic: &str) {
        let (_connection, channel) = self.channel().await;
        let mut limit = FieldTable::default();
        limit.insert("x-max-length".into(), AMQPValue::LongInt(0));
        limit.insert(
            "x-overflow".into(),
            AMQPValue::LongString("reject-publish".into()),
        );
        let durable = QueueDeclareOptions::durable();
        channel
            .queue_declare("full".into(), durable, limit)
            .await
            .unwrap();
        bind(&channel, "full", topic).await;
    }

    /// Runs `rabbitmqctl` with these arguments.
    pub fn control(&self, arguments: &[&str]) {
        let mut command = program("rabbitmqctl", self.ports[2]);
        output(
            command
                .env("HOME", &self.folder)
                .args(["-n", NODE])
                .args(arguments),
        );
    }

    /// Declares the topic's queue, and returns how many messages are in it.
    async fn declare(&self, channel: &Channel, topic: &str) -> usize {
        let durable = QueueDeclareOptions {
            durable: true,
            ..Default::default()
        };
        channel
            .queue_declare(topic.into(), durable, Default::default())
            .await
            .unwrap()
            .message_count() as usize
    }
}

impl Broker for RabbitMq {
    const NAME: &str = "RabbitMQ";

    async fn start() -> Self {
        let (folder, ports, authority) = (
            scratch("rabbitmq"),
            [free_port(), free_port(), free_port()],
            Authority::default(),
        );
        let (certificate, key) = authority.issue("localhost");
        let settings = format!(
            "listeners.tcp = none\nlisteners.ssl.default = 127.0.0.1:{}\nssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\n\
             ssl_options.verify = verify_none\nssl_options.fail_if_no_peer_cert = false\ndistribution.listener.interface = 127.0.0.1\n\
             default_user = relay\ndefault_pass = hunter2\nmax_message_size = 1048576\n",
            ports[0]
        );
        std::fs::write(folder.join("rabbitmq.conf"), settings).unwrap();
        let mut port_mapper = Process::start(&mut program("epmd", ports[2]));
        port_mapper.await_port(ports[2]);
        let mut rabbit = RabbitMq {
            folder,
            ports,
            root: authority.root(),
            read: Vec::new(),
            process: None,
            _port_mapper: port_mapper,
        };
        rabbit.restart().await;
        rabbit
    }

    fn settings(&self) -> String {
        format!(
            "[destinations.default.amqp]\nurl = '{}'\nexchange = 'amq.topic'\nca_file = '{}'\n",
            self.url(),
            self.root
        )
    }

    async fn open(&mut self, topic: &str) {
        let (_connection, channel) = self.channel().await;
        self.declare(&channel, topic).await;
        bind(&channel, topic, topic).await;
    }

    async fn arrivals(&mut self, topic: &str) -> Vec<Record> {
        let (_connection, channel) = self.channel().await;
        while let Some(message) = channel
            .basic_get(topic.into(), BasicGetOptions { no_ack: true })
            .await
            .unwrap()
        {
            let headers = message
                .properties
                .headers()
                .iter()
                .flat_map(|headers| headers.inner());
            let headers = headers.map(|(name, value)| {
                (
                    name.to_string(),
                    value.as_long_string().unwrap().to_string(),
                )
            });
            self.read.push(record(&message.data, headers));
        }
        self.read.clone()
    }

    fn freeze(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGSTOP);
    }

    async fn restart(&mut self) {
        self.process = None;
        let mut command = program("rabbitmq-server", self.ports[2]);
        for (name, file) in [
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "log"),
            ("ENABLED_PLUGINS_FILE", "plugins"),
        ] {
            command.env(format!("RABBITMQ_{name}"), self.folder.join(file));
        }
        command
            .env("HOME", &self.folder)
            .env("RABBITMQ_NODENAME", NODE)
            .env("RABBITMQ_DIST_PORT", self.ports[1].to_string());
        self.process
            .insert(Process::start(&mut command))
            .await_port(self.ports[0]);
    }
}

impl Measured for RabbitMq {
    fn port(&self) -> u16 {
        self.ports[0]
    }

    async fn publish_alone(&self, topic: &str, payload: &str, count: usize) {
        let (_connection, channel) = self.channel().await;
        channel.confirm_select(Default::default()).await.unwrap();
        let mandatory = BasicPublishOptions {
            mandatory: true,
            ..Default::default()
        };
        let publish = async |number: usize| {
            let properties = BasicProperties::default()
                .with_delivery_mode(2)
                .with_message_id(number.to_string().into());
            let sent = channel.basic_publish(
                "amq.topic".into(),
                topic.into(),
                mandatory,
                payload.as_bytes(),
                properties,
            );
            assert!(sent.await.unwrap().await.unwrap().is_ack());
        };
        iter(0..count).for_each_concurrent(2000, publish).await;
    }

    async fn count(&self, topic: &str) -> usize {
        let (_connection, channel) = self.channel().await;
        self.declare(&channel, topic).await
    }
}
