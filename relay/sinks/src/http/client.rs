//! One POST, within its time, with the start of its answer. No redirect is followed.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT,
};
use hyper::{Request, Response};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use native_tls::TlsConnector;
use percent_encoding::percent_decode_str;
use url::Url;

use super::connector::Connector;
use outbox_delivery::{Failure, FailureKind};

const AGENT: &str = concat!("outbox-relay/", env!("CARGO_PKG_VERSION"));

/// A busy connection would otherwise stay with an address that its name has left.
const POOL_LIFE: Duration = Duration::from_secs(45);

type Pool = legacy::Client<Connector, Full<Bytes>>;

pub struct Client {
    pool: Mutex<Option<(Pool, Instant)>>,
    connector: Connector,
    timeout: Duration,
}

impl Client {
    pub fn new(tls: TlsConnector, timeout: Duration) -> Self {
        Client {
            pool: Mutex::default(),
            connector: Connector::new(tls, timeout / 2),
            timeout,
        }
    }

    fn pool(&self) -> Pool {
        let mut pool = self.pool.lock().unwrap();
        pool.take_if(|(_, made)| made.elapsed() > POOL_LIFE);
        let build = || {
            legacy::Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(self.connector.clone())
        };
        pool.get_or_insert_with(|| (build(), Instant::now()))
            .0
            .clone()
    }

    /// The answer has at most `most` bytes of the body. No failure quotes the URL, which may hold a secret.
    /// `headers` is left as it was sent, with the credentials of the URL and of a proxy.
    pub async fn post(
        &self,
        url: Url,
        headers: &mut HeaderMap,
        body: Bytes,
        most: usize,
    ) -> Result<Response<Vec<u8>>, Failure> {
        let because =
            |kind: FailureKind, error: anyhow::Error| kind.because(format!("HTTP: {error:#}"));
        let unanswered = |error| Failure {
            is_unanswered: true,
            ..because(FailureKind::Ambiguous, error)
        };
        let request = self
            .request(url, headers, body)
            .map_err(|error| because(FailureKind::Block, error))?;
        match tokio::time::timeout(self.timeout, self.pool().request(request)).await {
            Ok(Ok(response)) => {
                let (head, body) = response.into_parts();
                Ok(Response::from_parts(head, read_some(body, most).await))
            }
            Ok(Err(error)) if error.is_connect() => Err(because(FailureKind::Outage, error.into())),
            Ok(Err(error)) => Err(unanswered(error.into())),
            Err(_) => Err(unanswered(anyhow!("timed out after {:?}", self.timeout))),
        }
    }

    fn request(
        &self,
        mut url: Url,
        headers: &mut HeaderMap,
        body: Bytes,
    ) -> Result<Request<Full<Bytes>>> {
        if !url.username().is_empty() || url.password().is_some() {
            let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let credentials: Vec<u8> = percent_decode_str(&credentials).collect();
            headers
                .try_entry(AUTHORIZATION)?
                .or_try_insert(basic(&credentials))?;
            _ = url.set_username("");
            _ = url.set_password(None);
        }
        headers
            .try_entry(USER_AGENT)?
            .or_try_insert(HeaderValue::from_static(AGENT))?;
        headers
            .try_entry(ACCEPT)?
            .or_try_insert(HeaderValue::from_static("*/*"))?;
        let mut request = Request::post(url.as_str()).body(Full::new(body))?;
        // A tunnel has sent these already, and the receiver must not see them.
        if url.scheme() == "http"
            && let Some(proxy) = self.connector.proxies.intercept(request.uri())
            && let Some(credentials) = proxy.basic_auth()
        {
            headers
                .try_entry(PROXY_AUTHORIZATION)?
                .or_try_insert(credentials.clone())?;
        }
        *request.headers_mut() = headers.clone();
        Ok(request)
    }
}

/// The `Authorization` header for `user:password`.
pub fn basic(credentials: &[u8]) -> HeaderValue {
    let mut value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(credentials)))
        .expect("base64 is ASCII");
    value.set_sensitive(true);
    value
}

/// The start of a body that may be huge, slow or endless. Even that of a success is read, since
/// only then is its connection used again.
async fn read_some(mut body: Incoming, most: usize) -> Vec<u8> {
    let mut start = Vec::new();
    _ = tokio::time::timeout(Duration::from_secs(1), async {
        while start.len() < most
            && let Some(Ok(frame)) = body.frame().await
        {
            start.extend(
                frame
                    .data_ref()
                    .into_iter()
                    .flatten()
                    .take(most - start.len()),
            );
        }
    })
    .await;
    start
}
