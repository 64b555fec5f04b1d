//! An HTTP server that limits the number and the lifetime of its connections, so that clients
//! cannot use up the file descriptors that delivery needs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

const MOST_CONNECTIONS: usize = 128;
/// How long a client may take to send a request's headers. This also closes idle connections.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection accepts requests for this long. It then has the same time again to finish its last
/// request.
const LIFE: Duration = Duration::from_secs(120);

struct Connection {
    task: AbortOnDropHandle<()>,
    /// The reference count shows whether the connection is idle. This field and the task own one
    /// reference each, and every request in progress owns one more.
    requests: Arc<()>,
}

/// Serves for ever. At the connection limit, a new connection replaces the oldest idle one, or the
/// oldest of all if none is idle. So health checks still get through.
pub async fn serve(listener: TcpListener, routes: Router) {
    let mut open = VecDeque::<Connection>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.task.is_finished());
        if open.len() == MOST_CONNECTIONS {
            let oldest_idle = open
                .iter()
                .position(|connection| Arc::strong_count(&connection.requests) <= 2);
            open.remove(oldest_idle.unwrap_or(0));
        }
        let requests = Arc::new(());
        let task = AbortOnDropHandle::new(tokio::spawn(answer(
            stream,
            routes.clone(),
            requests.clone(),
        )));
        open.push_back(Connection { task, requests });
        // Let the task of a closed connection end and free its socket before the next accept.
        tokio::task::yield_now().await;
    }
}

async fn answer(stream: TcpStream, routes: Router, requests: Arc<()>) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request| {
        let (under_way, response) = (requests.clone(), routes.call(request));
        async move {
            let _under_way = under_way;
            response.await
        }
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if timeout(LIFE, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        _ = timeout(LIFE, connection).await;
    }
}
