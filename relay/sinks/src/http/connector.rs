//! Opens HTTP connections that fail if the server sends too much in response to one request.
//!
//! hyper reads any number of interim responses such as `100 Continue`, so a server could keep the
//! delivery thread busy with an endless stream of them. Only a limit on the connection itself can
//! stop that. The sink uses hyper directly because reqwest does not let us wrap its connections.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper_tls::HttpsConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use ipnet::IpNet;
use native_tls::TlsConnector;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower_service::Service;

use super::addresses::Restricted;

/// How many bytes may be read since the last write. This leaves room for the largest headers that
/// hyper accepts, plus the part of a body that the sink reads.
const MOST_ANSWER_BYTES: usize = 512 << 10;
const KEEPALIVE: Duration = Duration::from_secs(15);

pub type Cause = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub struct Connector {
    tls: TlsConnector,
    timeout: Duration,
    /// From `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`.
    proxies: Arc<Matcher>,
    /// If set, only public addresses and those in these networks are connected to.
    allowed_networks: Option<Arc<[IpNet]>>,
}

impl Connector {
    pub fn new(tls: TlsConnector, timeout: Duration, allowed_networks: Option<&[IpNet]>) -> Self {
        Connector {
            tls,
            timeout,
            proxies: Arc::new(Matcher::from_env()),
            allowed_networks: allowed_networks.map(Arc::from),
        }
    }

    /// The proxy that is sent the request itself, if any. Every other request that has a proxy goes
    /// through a tunnel.
    pub fn forwarding_proxy(&self, target: &Uri) -> Option<Intercept> {
        // A proxy that forwards resolves the host by itself, to any address.
        let forwards = target.scheme_str() == Some("http") && self.allowed_networks.is_none();
        self.proxies.intercept(target).filter(|_| forwards)
    }

    async fn connect(self, target: Uri) -> Result<Metered, Cause> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        // If the host has several addresses, `HttpConnector` divides this timeout among them.
        tcp.set_connect_timeout(Some(self.timeout));
        let mut to_proxy = HttpsConnector::from((tcp.clone(), self.tls.clone().into()));
        if let Some(proxy) = self.forwarding_proxy(&target) {
            return Ok(Metered::new(
                to_proxy.call(proxy.uri().clone()).await?,
                true,
            ));
        }
        let Some(proxy) = self.proxies.intercept(&target) else {
            return self.connect_by(tcp, target).await;
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        self.connect_by(tunnel, target).await
    }

    /// Connects to an allowed address of the target, and starts TLS if its scheme asks for that.
    async fn connect_by<C>(self, transport: C, target: Uri) -> Result<Metered, Cause>
    where
        C: Service<Uri> + Clone + Send + 'static,
        C::Response: hyper::rt::Read + hyper::rt::Write + Unpin + Send,
        C::Error: Into<Cause>,
        C::Future: Send,
    {
        let tls = self.tls.into();
        let stream = match self.allowed_networks {
            None => HttpsConnector::from((transport, tls)).call(target).await?,
            Some(allowed_networks) => {
                let restricted = Restricted {
                    inner: transport,
                    allowed_networks,
                    timeout: self.timeout,
                };
                HttpsConnector::from((restricted, tls)).call(target).await?
            }
        };
        Ok(Metered::new(stream, false))
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Metered>;
    type Error = Cause;
    type Future = BoxFuture<'static, Result<Self::Response, Cause>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Cause>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(self.timeout, self.clone().connect(target));
        Box::pin(async { Ok(TokioIo::new(connecting.await??)) })
    }
}

trait Stream: AsyncRead + AsyncWrite + Send {}
impl<S: AsyncRead + AsyncWrite + Send> Stream for S {}

pub struct Metered {
    stream: Pin<Box<dyn Stream>>,
    to_proxy: bool,
    read_since_write: usize,
}

impl Metered {
    fn new(
        stream: impl hyper::rt::Read + hyper::rt::Write + Send + 'static,
        to_proxy: bool,
    ) -> Self {
        Metered {
            stream: Box::pin(TokioIo::new(stream)),
            to_proxy,
            read_since_write: 0,
        }
    }
}

impl Connection for Metered {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.to_proxy)
    }
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.read_since_write > MOST_ANSWER_BYTES {
            return Poll::Ready(Err(io::Error::other("the answer does not end")));
        }
        let before = buffer.filled().len();
        ready!(self.stream.as_mut().poll_read(context, buffer))?;
        self.read_since_write += buffer.filled().len() - before;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(self.stream.as_mut().poll_write(context, bytes))?;
        self.read_since_write = 0;
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(context)
    }
}
