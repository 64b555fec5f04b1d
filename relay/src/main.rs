//! `outbox-relay` moves entries from the database to their destinations and reports what happened.
//! Every rule about order, retries and blocking lives in the database.

#![deny(unsafe_code)]

mod admin;
mod cli;
mod config;
mod database;
mod delivery;
mod listener;
mod observe;
mod run;
mod sink;

use std::process::ExitCode;

use clap::Parser;

/// librdkafka frees on one thread what was allocated on another, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    // After a panic in one task, it is better to be restarted than to run on without that task.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    // One thread hands nothing over to another, and outruns a claim. More relays add more.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("cannot start the runtime");
    let result = runtime.block_on(cli.execute());
    // A look-up or a probe of something that is down must not hold up the exit.
    runtime.shutdown_background();
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
