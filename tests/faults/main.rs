//! `make faults`.

use clap::Parser;
use outbox_tests::faults;

#[tokio::main]
async fn main() {
    println!("{}", faults::run(faults::Plan::parse()).await);
}
