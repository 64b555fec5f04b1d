//! `outbox-relay` moves entries from the database to their destinations and reports what happened.
//! Every rule about order, retries and blocking lives in the database.

#![forbid(unsafe_code)]

mod check;
mod cli;
mod contact;
mod database_worker;
mod destination_worker;
mod endpoints;
mod heartbeat;
mod install;
mod listen;
mod log;
mod metrics;
mod monitoring;
mod printing;
mod run;
mod sink_handle;
mod supervisor;
mod threads;
#[cfg_attr(not(feature = "traces"), path = "traces/not_built.rs")]
mod traces;
mod upkeep;

use std::process::ExitCode;

use clap::Parser;

/// librdkafka often frees memory on a different thread from the one that allocated it. glibc's
/// allocator is slow at that, so mimalloc replaces it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // If librdkafka initialized OpenSSL, an exit handler would free OpenSSL's state while other
    // threads still use it. Initializing it here first turns that handler off.
    openssl::init();
    let cli = cli::Cli::parse();
    threads::exit_on_panic();
    // A single-threaded runtime avoids hand-offs between threads, and one thread can send entries
    // faster than claims supply them. To use more threads, run more relays.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("cannot start the runtime");
    let result = runtime.block_on(cli.execute());
    // Dropping the runtime would wait for its blocking tasks. A DNS lookup, or a request to a
    // broker that is down, must not delay the exit.
    runtime.shutdown_background();
    result.unwrap_or_else(|error| {
        // A database error may quote stored text, so escape any control characters in it.
        let lines: Vec<_> = format!("{error:#}")
            .lines()
            .map(outbox_operator::printable::line)
            .collect();
        eprintln!("error: {}", lines.join("\n"));
        ExitCode::FAILURE
    })
}
