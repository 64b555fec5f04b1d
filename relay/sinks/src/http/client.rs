//! One POST, within its time, with the start of its answer. No redirect is followed.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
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
use native_tls::{Certificate, Identity, TlsConnector};
use percent_encoding::percent_decode_str;
use url::Url;

use super::connector::Connector;
use outbox_config::Http;
use outbox_delivery::{Failure, FailureKind, UNANSWERED};

const AGENT: &str = concat!("outbox-relay/", env!("CARGO_PKG_VERSION"));

pub struct Client {
    pool: legacy::Client<Connector, Full<Bytes>>,
    connector: Connector,
    timeout: Duration,
}

impl Client {
    pub fn new(http: &Http) -> Result<Self> {
        let connector = Connector::new(tls(http)?, http.timeout / 2);
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(connector.clone());
        Ok(Client {
            pool,
            connector,
            timeout: http.timeout,
        })
    }

    /// The answer has at most `most` bytes of the body. No failure quotes the URL, which may hold a secret.
    pub async fn post(
        &self,
        url: Url,
        headers: HeaderMap,
        body: Bytes,
        most: usize,
    ) -> Result<Response<Vec<u8>>, Failure> {
        let because =
            |kind: FailureKind, error: anyhow::Error| kind.because(format!("HTTP: {error:#}"));
        let request = self
            .request(url, headers, body)
            .map_err(|error| because(FailureKind::Block, error))?;
        match tokio::time::timeout(self.timeout, self.pool.request(request)).await {
            Ok(Ok(response)) => {
                let (head, body) = response.into_parts();
                Ok(Response::from_parts(head, read_some(body, most).await))
            }
            Ok(Err(error)) if error.is_connect() => Err(because(FailureKind::Outage, error.into())),
            Ok(Err(error)) => Err(FailureKind::Doubtful.because(format!(
                "HTTP: {:#}{UNANSWERED}",
                anyhow::Error::from(error)
            ))),
            Err(_) => Err(FailureKind::Doubtful.because(format!(
                "HTTP: timed out after {:?}{UNANSWERED}",
                self.timeout
            ))),
        }
    }

    fn request(
        &self,
        mut url: Url,
        mut headers: HeaderMap,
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
        *request.headers_mut() = headers;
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

fn tls(http: &Http) -> Result<TlsConnector> {
    let read = |path: &PathBuf| {
        std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let mut builder = TlsConnector::builder();
    if let Some(path) = &http.ca_file {
        let roots = Certificate::stack_from_pem(&read(path)?)
            .ok()
            .filter(|roots| !roots.is_empty());
        builder.disable_built_in_roots(true);
        for root in roots.context("ca_file holds no PEM certificate")? {
            builder.add_root_certificate(root);
        }
    }
    match (&http.client_cert_file, &http.client_key_file) {
        (Some(cert), Some(key)) => {
            let identity = Identity::from_pkcs8(&read(cert)?, &read(key)?);
            builder.identity(
                identity.context(
                    "client_cert_file and client_key_file must be PEM, the key in PKCS #8",
                )?,
            );
        }
        (None, None) => {}
        _ => bail!("client_cert_file and client_key_file go together"),
    }
    Ok(builder.build()?)
}
