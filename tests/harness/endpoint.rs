//! An HTTP server that records its calls and answers as the test says.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The status of the response, or 0 until the call is answered.
    pub status: u16,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| std::str::from_utf8(value.as_bytes()).unwrap())
    }

    pub fn key(&self) -> &str {
        self.header("outbox-key")
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }
}

pub struct Endpoint {
    pub url: String,
    pub port: u16,
    calls: Arc<Mutex<Vec<Call>>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Endpoint {
    pub async fn accepting() -> Self {
        Self::with_status(|_| 200).await
    }

    /// An endpoint that answers one call for each permit that the test adds to the semaphore.
    pub async fn gated() -> (Self, Arc<Semaphore>) {
        let gate = Arc::new(Semaphore::new(0));
        let answers = gate.clone();
        let endpoint = Endpoint::start(move |_| {
            let answers = answers.clone();
            async move { answers.acquire().await.unwrap().forget() }
        });
        (endpoint.await, gate)
    }

    pub async fn with_status(
        status: impl Fn(&Call) -> u16 + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::start(move |call| {
            std::future::ready(axum::http::StatusCode::from_u16(status(&call)).unwrap())
        })
        .await
    }

    pub async fn start<F, R>(answer: impl Fn(Call) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = R> + Send + 'static,
        R: IntoResponse,
    {
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let recorded = calls.clone();
        let handler = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let call = Call {
                path: uri.to_string(),
                headers,
                body,
                status: 0,
            };
            let place = {
                let mut calls = recorded.lock().unwrap();
                calls.push(call.clone());
                calls.len() - 1
            };
            let response = answer(call).await.into_response();
            recorded.lock().unwrap()[place].status = response.status().as_u16();
            response
        };
        let port = super::free_port();
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", port))
            .await
            .unwrap();
        let routes = axum::Router::new()
            .fallback(handler)
            .layer(axum::extract::DefaultBodyLimit::disable());
        let server =
            AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
        Endpoint {
            url: format!("http://127.0.0.1:{port}"),
            port,
            calls,
            _server: server,
        }
    }

    /// All calls so far, in the order of their arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn accepted(&self) -> Vec<Call> {
        self.calls()
            .into_iter()
            .filter(|call| (200..300).contains(&call.status))
            .collect()
    }

    pub async fn until_calls(&self, count: usize) {
        super::until(&format!("{count} calls"), || {
            self.calls.lock().unwrap().len() >= count
        })
        .await
    }
}
