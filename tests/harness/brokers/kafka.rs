use super::Broker;
use crate::harness::{Kafka, KafkaOptions, Record};

impl Broker for Kafka {
    const NAME: &str = "Kafka";

    async fn start() -> Self {
        Kafka::start(KafkaOptions::default())
    }

    fn settings(&self) -> String {
        format!(
            "[destinations.default.kafka]\nbrokers = '{}'\n",
            self.brokers
        )
    }

    async fn open(&mut self, topic: &str) {
        self.create_topic(topic, 4, &[]).await
    }

    async fn arrivals(&mut self, topic: &str) -> Vec<Record> {
        self.read(topic)
    }

    fn freeze(&self) {
        Kafka::freeze(self, 0)
    }

    async fn restart(&mut self) {
        self.kill(0);
        self.revive();
    }
}
