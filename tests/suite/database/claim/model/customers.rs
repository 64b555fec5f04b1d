//! The moves around an endpoint whose name passes from customer to customer, while the writers'
//! transactions are open or prepared. Each entry's payload is the number of its customer.

use rand::prelude::*;

use super::Game;
use super::writers::WITH_OLD_SNAPSHOT;

impl Game {
    fn has_customer(&self) -> bool {
        self.customer % 2 == 1
    }

    pub async fn change_customer(&mut self) {
        self.customer += 1;
        let (call, expected) = match self.has_customer() {
            true => (
                format!("set_endpoint('customer', 'http://a/{}')", self.customer),
                "",
            ),
            false => ("remove_endpoint('customer')".into(), "t"),
        };
        self.expect(format!("outbox.{call}"), expected).await;
    }

    pub async fn serve_customer(&mut self) {
        match self.random.random_range(0..10) {
            0..2 => self.change_customer().await,
            2..7 => self.enqueue_for_customer().await,
            _ => self.deliver_to_customer().await,
        }
    }

    async fn enqueue_for_customer(&mut self) {
        let Some(writer) = self.writer(WITH_OLD_SNAPSHOT) else {
            return;
        };
        let call = format!(
            "SELECT outbox.enqueue('t', '{}', 'k', destination => 'customer')",
            self.customer
        );
        println!("writer {writer}: {call}");
        let id = self.writers[writer].session.sql(&call).await;
        assert_eq!(id.is_empty(), !self.has_customer());
    }

    /// Claims what `follow_endpoints` offers, and delivers, fails or blocks it.
    async fn deliver_to_customer(&mut self) {
        let url = "SELECT url FROM outbox.follow_endpoints(timeout => '0')";
        let url = self.worker().sql(url).await;
        if !self.has_customer() {
            return assert_eq!(url, "");
        }
        let outcome = [
            "ack(lease_id, ARRAY[id])",
            "fail(lease_id, id, 'no', '0')",
            "block(lease_id, id, 'no')",
        ];
        let outcome = outcome.choose(&mut self.random).unwrap();
        let claim = format!(
            "SELECT 'http://a/' || convert_from(payload, 'UTF8') FROM outbox.claim('customer', 1) WHERE outbox.{outcome} IS NOT NULL"
        );
        let meant_for = self.worker().sql(&claim).await;
        assert!(
            meant_for.is_empty() || meant_for == url,
            "{meant_for} for {url:?}"
        );
    }

    pub async fn check_former_customers(&mut self) {
        self.housekeep().await;
        let left = format!(
            "count(*) FROM outbox.entries WHERE destination ^@ 'customer' AND status IN ('open', 'blocked') AND payload <> '{}'",
            self.customer
        );
        self.expect(left, 0).await;
    }
}
