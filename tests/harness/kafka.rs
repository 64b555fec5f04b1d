//! Apache Kafka in KRaft mode.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::{KafkaFaults, KafkaProxy, PATIENCE, Process, free_port, output, scratch, unique};

/// Runs a class from the jars that `tests/setup` fetched.
pub fn java(quick_start: bool, class: &str) -> Command {
    let mut command = Command::new("java");
    command.args(if quick_start {
        &["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"][..]
    } else {
        &["-Xms2g", "-Xmx2g"]
    });
    command.args([
        "-XX:-UsePerfData",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
    ]);
    let own_classes = super::repository().join("tests/clients/java/target/classes");
    let class_path = std::env::join_paths([super::cache().join("kafka/*"), own_classes]);
    command.arg(class_path.unwrap()).arg(class);
    command
}

#[derive(Default)]
pub struct KafkaOptions {
    /// With more than one broker, topics have up to three replicas, and the controller is a
    /// separate process that stays up when brokers are killed.
    pub brokers: usize,
    /// Let the JIT and the heap work as in production, at the price of a slower start.
    pub for_speed: bool,
    pub settings: String,
    /// Options for the JVM, such as `-Dname=value`.
    pub java_options: String,
    /// More listeners for a single broker, as `NAME://host:port`.
    pub listeners: Vec<String>,
    /// Gives each broker a second listener, which is reached through [`Kafka::start_proxies`].
    pub proxied: bool,
}

struct Node {
    folder: PathBuf,
    port: u16,
    process: Option<Process>,
}

pub struct Kafka {
    pub brokers: String,
    nodes: Vec<Node>,
    /// For each broker, the port that its second listener advertises, and the one that it binds.
    proxied_ports: Vec<(u16, u16)>,
    replicas: i32,
    for_speed: bool,
    java_options: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub partition: i32,
    pub key: Option<String>,
    pub value: Option<Vec<u8>>,
    pub headers: BTreeMap<String, String>,
}

impl Record {
    pub fn new(message: &BorrowedMessage) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let headers = message
            .headers()
            .into_iter()
            .flat_map(|headers| headers.iter());
        Record {
            partition: message.partition(),
            key: message.key().map(text),
            value: message.payload().map(Vec::from),
            headers: headers
                .map(|header| (header.key.into(), text(header.value.unwrap_or_default())))
                .collect(),
        }
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(self.value.as_deref().unwrap_or_default()).unwrap()
    }
}

impl Kafka {
    pub fn shared() -> &'static Kafka {
        static SHARED: LazyLock<Kafka> = LazyLock::new(|| Kafka::start(KafkaOptions::default()));
        &SHARED
    }

    pub fn start(options: KafkaOptions) -> Self {
        let brokers = options.brokers.max(1);
        let (controller, replicas) = (free_port(), brokers.min(3));
        let mut nodes = Vec::new();
        let mut addresses = Vec::new();
        let mut proxied_ports = Vec::new();
        for id in 0..brokers + usize::from(brokers > 1) {
            let (is_broker, is_controller) = (id < brokers, brokers == 1 || id == brokers);
            let (folder, port) = (
                scratch("kafka"),
                if is_broker { free_port() } else { controller },
            );
            let roles = [("broker", is_broker), ("controller", is_controller)]
                .map(|(role, has)| has.then_some(role));
            let mut listeners = options.listeners.clone();
            listeners.extend(is_broker.then(|| format!("PLAINTEXT://127.0.0.1:{port}")));
            listeners.extend(is_controller.then(|| format!("CONTROLLER://127.0.0.1:{controller}")));
            addresses.extend(is_broker.then(|| format!("127.0.0.1:{port}")));
            let mut advertised = String::new();
            if is_broker && options.proxied {
                let (proxy, behind) = (free_port(), free_port());
                proxied_ports.push((proxy, behind));
                listeners.push(format!("PROXIED://127.0.0.1:{behind}"));
                advertised = format!(
                    "advertised.listeners=PLAINTEXT://127.0.0.1:{port},PROXIED://127.0.0.1:{proxy}"
                );
            }
            let settings = format!(
                "{advertised}\nnode.id={id}\nprocess.roles={}\nlisteners={}\nlog.dirs={}/data\n\
                 controller.quorum.voters={}@127.0.0.1:{controller}\ncontroller.listener.names=CONTROLLER\n\
                 listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT\n\
                 auto.create.topics.enable=false\nmin.insync.replicas={}\n\
                 offsets.topic.replication.factor={replicas}\noffsets.topic.num.partitions=1\n\
                 group.initial.rebalance.delay.ms=0\nlog.cleaner.dedupe.buffer.size=2097152\n\
                 broker.session.timeout.ms=3000\nbroker.heartbeat.interval.ms=500\n{}\n",
                roles.into_iter().flatten().collect::<Vec<_>>().join(","),
                listeners.join(","),
                folder.display(),
                if brokers == 1 { 0 } else { brokers },
                replicas.min(2),
                options.settings,
            );
            std::fs::write(folder.join("properties"), settings).unwrap();
            let mut format = java(true, "kafka.tools.StorageTool");
            output(
                format
                    .args(["format", "-t", "b3V0Ym94LXRlc3RzLTAwMQ", "-c"])
                    .arg(folder.join("properties")),
            );
            nodes.push(Node {
                folder,
                port,
                process: None,
            });
        }
        let mut kafka = Kafka {
            brokers: addresses.join(","),
            nodes,
            proxied_ports,
            replicas: replicas as i32,
            for_speed: options.for_speed,
            java_options: options.java_options,
        };
        kafka.revive();
        kafka
    }

    /// Returns the addresses for a client, and the proxies, which stop when they are dropped.
    pub async fn start_proxies(&self, faults: &Arc<KafkaFaults>) -> (String, Vec<KafkaProxy>) {
        let (mut addresses, mut proxies) = (Vec::new(), Vec::new());
        for (port, behind) in &self.proxied_ports {
            addresses.push(format!("127.0.0.1:{port}"));
            proxies.push(KafkaProxy::start(*port, *behind, faults.clone()).await);
        }
        (addresses.join(","), proxies)
    }

    pub fn log(&self, broker: usize) -> String {
        self.nodes[broker].process.as_ref().unwrap().log()
    }

    pub fn kill(&mut self, broker: usize) {
        self.nodes[broker].process = None;
    }

    pub fn freeze(&self, broker: usize) {
        self.nodes[broker]
            .process
            .as_ref()
            .unwrap()
            .signal(Signal::SIGSTOP);
    }

    /// Starts each node that is not running, and does not wait for it.
    pub fn launch(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| node.process.is_none()) {
            let mut command = java(!self.for_speed, "kafka.Kafka");
            command
                .arg(node.folder.join("properties"))
                .env("JDK_JAVA_OPTIONS", &self.java_options);
            node.process = Some(Process::start_with(
                &mut command,
                &node.folder.join("log"),
                Signal::SIGKILL,
            ));
        }
    }

    pub fn is_every_node_listening(&self) -> bool {
        self.nodes
            .iter()
            .all(|node| std::net::TcpStream::connect(("127.0.0.1", node.port)).is_ok())
    }

    /// Like `launch`, but also waits until every broker has joined the cluster.
    pub fn revive(&mut self) {
        self.launch();
        for node in &mut self.nodes {
            node.process.as_mut().unwrap().await_port(node.port);
        }
        let (consumer, brokers) = (self.consumer(), self.brokers.split(',').count());
        let joined = |_: &Process| {
            consumer
                .fetch_metadata(None, Duration::from_secs(1))
                .is_ok_and(|cluster| cluster.brokers().len() == brokers)
        };
        self.nodes[0].process.as_mut().unwrap().await_start(joined);
    }

    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("reconnect.backoff.max.ms", "500");
        config
    }

    fn consumer(&self) -> BaseConsumer {
        let mut config = self.config();
        config
            .set("group.id", "unused")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "100");
        config.set("fetch.queue.backoff.ms", "5").create().unwrap()
    }

    /// A new topic with four partitions.
    pub async fn topic(&self) -> String {
        let name = unique("topic");
        self.create_topic(&name, 4, &[]).await;
        name
    }

    pub async fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let admin: AdminClient<DefaultClientContext> = self.config().create().unwrap();
        let topic = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(name, partitions, TopicReplication::Fixed(self.replicas))
        };
        admin
            .create_topics([&topic], &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
        let consumer = self.consumer();
        super::until("a topic's leaders", || {
            ends(&consumer, name).is_some_and(|ends| ends.len() == partitions as usize)
        })
        .await;
    }

    /// Replaces all of the topic's own settings.
    pub async fn configure_topic(&self, name: &str, settings: &[(&str, &str)]) {
        let admin: AdminClient<DefaultClientContext> = self.config().create().unwrap();
        let change = AlterConfig {
            specifier: ResourceSpecifier::Topic(name),
            entries: settings.iter().copied().collect(),
        };
        admin
            .alter_configs([&change], &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
    }

    pub async fn add_partitions(&self, name: &str, in_all: usize) {
        let admin: AdminClient<DefaultClientContext> = self.config().create().unwrap();
        let more = NewPartitions::new(name, in_all);
        admin
            .create_partitions([&more], &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
    }

    pub async fn delete_topic(&self, name: &str) {
        let admin: AdminClient<DefaultClientContext> = self.config().create().unwrap();
        admin
            .delete_topics(&[name], &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
    }

    /// Returns a function that counts the records in the topic.
    pub fn counter(&self, topic: &str) -> impl Fn() -> i64 + use<> {
        let (consumer, topic) = (self.consumer(), topic.to_owned());
        move || ends(&consumer, &topic).unwrap_or_default().iter().sum()
    }

    /// Returns a consumer at the start of every partition, and the current number of records.
    pub fn follow(&self, topic: &str) -> (BaseConsumer, i64) {
        let (consumer, started) = (self.consumer(), Instant::now());
        let ends = loop {
            match ends(&consumer, topic) {
                Some(ends) => break ends,
                None => assert!(started.elapsed() < PATIENCE, "cannot read {topic}"),
            }
            std::thread::sleep(Duration::from_millis(100));
        };
        let mut partitions = TopicPartitionList::new();
        (0..ends.len()).for_each(|n| {
            partitions
                .add_partition_offset(topic, n as i32, Offset::Offset(0))
                .unwrap()
        });
        consumer.assign(&partitions).unwrap();
        (consumer, ends.iter().sum())
    }

    /// Visits every record that is in the topic at the call, each partition in order.
    pub fn scan(&self, topic: &str, mut visit: impl FnMut(&BorrowedMessage)) {
        let ((consumer, mut left), mut progress) = (self.follow(topic), Instant::now());
        while left > 0 {
            if let Some(Ok(message)) = consumer.poll(Duration::from_millis(100)) {
                visit(&message);
                (left, progress) = (left - 1, Instant::now());
            }
            assert!(
                progress.elapsed() < PATIENCE,
                "{left} records of {topic} did not come"
            );
        }
    }

    pub fn read(&self, topic: &str) -> Vec<Record> {
        let mut records = Vec::new();
        self.scan(topic, |message| records.push(Record::new(message)));
        records
    }
}

/// The end offset of each partition, or `None` if the topic or a leader is not available yet.
fn ends(consumer: &BaseConsumer, topic: &str) -> Option<Vec<i64>> {
    let timeout = Duration::from_secs(2);
    let partitions = consumer
        .fetch_metadata(Some(topic), timeout)
        .ok()?
        .topics()
        .first()?
        .partitions()
        .len();
    let ends: Option<Vec<_>> = (0..partitions)
        .map(|n| Some(consumer.fetch_watermarks(topic, n as i32, timeout).ok()?.1))
        .collect();
    ends.filter(|ends| !ends.is_empty())
}
