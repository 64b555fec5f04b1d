//! Makes one POST request with a timeout, and reads the start of the response body. Redirects are
//! not followed.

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
use ipnet::IpNet;
use native_tls::TlsConnector;
use percent_encoding::percent_decode_str;
use url::Url;

use super::connector::Connector;
use outbox_delivery::{Failure, FailureKind};

const AGENT: &str = concat!("outbox-relay/", env!("CARGO_PKG_VERSION"));

/// The connection pool is replaced at this age. A busy connection is never closed for being idle,
/// so it would otherwise keep using an old address after the host's DNS record changed.
const POOL_LIFE: Duration = Duration::from_secs(45);

type Pool = legacy::Client<Connector, Full<Bytes>>;

pub struct Client {
    pool: Mutex<Option<(Pool, Instant)>>,
    connector: Connector,
    timeout: Duration,
}

impl Client {
    pub fn new(tls: TlsConnector, timeout: Duration, allowed_networks: Option<&[IpNet]>) -> Self {
        Client {
            pool: Mutex::default(),
            connector: Connector::new(tls, timeout / 2, allowed_networks),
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

    /// Returns the response with at most `most` bytes of its body. A failure never quotes the URL,
    /// which may contain a secret.
    ///
    /// On return, `headers` has the headers as they were sent, including any credentials from the
    /// URL or for a proxy. The caller needs those to redact the response.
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
        // A tunnel's proxy has got its credentials with `CONNECT`. A header inside the tunnel would
        // reveal them to the receiver.
        if let Some(proxy) = self.connector.forwarding_proxy(request.uri())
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

/// Reads at most `most` bytes, for at most a second, since a body may be huge, slow or endless. The
/// body of a successful response is read too, because the connection cannot be reused otherwise.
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
