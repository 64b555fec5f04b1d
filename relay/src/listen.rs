//! Serves the health checks, the metrics and the admin API over HTTP. They have their own thread
//! and database connections, so that a request cannot hold up delivery.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use axum::extract::Request;
use tower_service::Service;

use crate::monitoring;
use crate::supervisor::Supervisor;

pub fn listen(address: SocketAddr, supervisor: &Supervisor) -> Result<()> {
    let current = supervisor.current.subscribe();
    // A reload replaces the admin API's routes, so they are looked up for each request.
    let admin = move |request: Request| {
        let mut routes = current.borrow().admin.clone();
        routes.call(request)
    };
    let routes = monitoring::routes(supervisor).fallback(admin);
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    crate::threads::run_apart(async {
        let listener =
            tokio::net::TcpListener::from_std(listener).expect("a runtime can watch a socket");
        outbox_operator::listener::serve(listener, routes).await
    })
}
