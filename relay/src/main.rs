//! `outbox-relay` moves entries from the database to their destinations and reports what happened.
//! Every rule about order, retries and blocking lives in the database.

#![forbid(unsafe_code)]

mod check;
mod cli;
mod contact;
mod database_worker;
mod destination_worker;
mod heartbeat;
mod install;
mod listen;
mod log;
mod metrics;
mod probes;
mod run;
mod sink_handle;
mod supervisor;
mod threads;
mod upkeep;

use std::process::ExitCode;

use clap::Parser;

/// librdkafka frees on one thread what was allocated on another, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Set up by librdkafka, OpenSSL would free its state at the exit, under threads that still use it.
    openssl::init();
    let cli = cli::Cli::parse();
    threads::exit_on_panic();
    // One thread hands nothing over to another, and outruns a claim. More relays add more.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("cannot start the runtime");
    let result = runtime.block_on(cli.execute());
    // A look-up or a probe of something that is down must not hold up the exit.
    runtime.shutdown_background();
    result.unwrap_or_else(|error| {
        // The database's errors may quote stored text.
        let lines: Vec<_> = format!("{error:#}")
            .lines()
            .map(outbox_operator::printable::line)
            .collect();
        eprintln!("error: {}", lines.join("\n"));
        ExitCode::FAILURE
    })
}
