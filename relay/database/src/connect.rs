//! Opens a connection, trying each address of each host in turn, each with a deadline.
//!
//! Secrets and certificates are read again, and host names resolved again, for each new connection.
//! So any of them can change while the relay runs.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use outbox_config::Secret;
use postgres_openssl::MakeTlsConnector;
use tokio::time::timeout;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_util::task::AbortOnDropHandle;

use super::conninfo;
use super::error::{explain, sql_state};
use super::servers::{self, Server};
use super::tls::Tls;

/// How long a connection is used before its host name is resolved again.
const ADDRESS_LIFE: Duration = Duration::from_secs(30);
/// The timeout for side tasks that must not delay a statement for long: resolving a host name
/// again, cancelling a statement, and closing a connection.
const MOMENT: Duration = Duration::from_secs(1);

/// Dropping it closes the socket, even if the server has gone silent.
pub struct Connection {
    pub client: tokio_postgres::Client,
    /// The session's own `statement_timeout`, if an administrator has set one. We never raise it.
    pub statement_timeout: Option<Duration>,
    /// The host name, the address in use, and when the name was last checked against that address.
    resolved: Option<(String, IpAddr, Instant)>,
    tls: MakeTlsConnector,
    driver: AbortOnDropHandle<()>,
}

async fn resolve(host: &str) -> std::io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((host, 0))
        .await?
        .map(|address| address.ip())
        .collect())
}

impl Connection {
    /// Whether the host name no longer resolves to this connection's address, as happens after a
    /// managed server fails over. Looks the name up at most once in `ADDRESS_LIFE`.
    pub(crate) async fn has_moved(&mut self) -> bool {
        let Some((host, address, confirmed)) = &mut self.resolved else {
            return false;
        };
        if confirmed.elapsed() < ADDRESS_LIFE {
            return false;
        }
        *confirmed = Instant::now();
        matches!(timeout(MOMENT, resolve(host)).await, Ok(Ok(addresses)) if !addresses.contains(address))
    }

    /// Asks the server to cancel the running statement.
    ///
    /// A commit that waits for a synchronous standby is ended neither by a server-side timeout nor
    /// by closing the socket. Without a cancel request, each statement that we give up on would go
    /// on using one of the server's connections.
    pub(crate) async fn cancel(&self) {
        let token = self.client.cancel_token();
        _ = timeout(MOMENT, token.cancel_query(self.tls.clone())).await;
    }

    /// Closes the connection cleanly. The server would otherwise count the session as abandoned.
    pub(crate) fn close(self) {
        tokio::spawn(timeout(MOMENT, self.driver));
    }
}

#[derive(Clone)]
pub struct Connector {
    url: Option<Secret>,
    password: Option<Secret>,
    timeout: Duration,
    only_writable: bool,
    uses_aws_iam: bool,
    /// The count of lost connections, which the clones of this connector share.
    losses: Arc<AtomicU64>,
}

/// Parses a connection string into its servers and TLS settings. `password` overrides a password in
/// the string.
fn understand(text: &str, password: Option<String>) -> Result<(Vec<Server>, Tls)> {
    let mut options = conninfo::parse(text, |name| std::env::var(name).ok())?;
    ensure!(
        !options.is_empty(),
        "not set; pass --database-url, or set OUTBOX_DATABASE_URL or the PG* variables"
    );
    options.extend(password.map(|password| ("password".into(), password)));
    let fallback = options.remove("fallback_application_name");
    options
        .entry("application_name".into())
        .or_insert(fallback.unwrap_or("outbox-relay".into()));
    let tls = Tls::take_from(&mut options)?;
    Ok((servers::list(options, tls.mode)?, tls))
}

/// Checks a connection string that is written out in the settings. Reads no secret and no
/// certificate.
pub fn check_url(url: Option<&Secret>) -> Result<()> {
    match url {
        Some(Secret::Plain(text)) => understand(text, None).map(drop),
        _ => Ok(()),
    }
}

impl Connector {
    pub fn new(url: Option<&Secret>, password: Option<&Secret>, timeout: Duration) -> Result<Self> {
        let connector = Self::unchecked(url, password, timeout);
        connector.read_settings()?;
        Ok(connector)
    }

    /// Like [`Self::new`], but does not check the settings. A mistake in them then fails each
    /// attempt to connect.
    pub(crate) fn unchecked(
        url: Option<&Secret>,
        password: Option<&Secret>,
        timeout: Duration,
    ) -> Self {
        Connector {
            url: url.cloned(),
            password: password.cloned(),
            timeout,
            only_writable: false,
            uses_aws_iam: false,
            losses: Arc::default(),
        }
    }

    fn read_settings(&self) -> Result<(Vec<Server>, MakeTlsConnector)> {
        let text = self.url.as_ref().map(Secret::reveal).transpose()?;
        let password = self.password.as_ref().map(Secret::reveal).transpose();
        let (servers, tls) = understand(
            &text.unwrap_or_default(),
            password.context("database_password")?,
        )?;
        Ok((servers, tls.connector()?))
    }

    /// The servers as a comma-separated list of `host:port`.
    pub(crate) fn hosts(&self) -> Result<String> {
        let address = |server: &Server| format!("{}:{}", server.host, server.port);
        let addresses: Vec<_> = self.read_settings()?.0.iter().map(address).collect();
        Ok(addresses.join(","))
    }

    /// Makes the connector skip servers that are read-only.
    pub fn writable(self) -> Self {
        Connector {
            only_writable: true,
            ..self
        }
    }

    pub fn with_aws_iam(self, uses_aws_iam: bool) -> Self {
        Connector {
            uses_aws_iam,
            ..self
        }
    }

    pub async fn connect(&self) -> Result<Connection> {
        let (servers, tls) = self.read_settings()?;
        let (time_limit, mut failure) = (self.timeout / servers.len() as u32, anyhow!("no host"));
        for mut server in servers {
            if self.uses_aws_iam {
                crate::iam::sign_in(&mut server).await?;
            }
            failure = match self.connect_to(&server, &tls, time_limit).await {
                Ok(connection) => return Ok(connection),
                Err(error) => error.context(format!(
                    "cannot connect to PostgreSQL at {}:{}",
                    server.host, server.port
                )),
            };
        }
        Err(failure)
    }

    async fn connect_to(
        &self,
        server: &Server,
        tls: &MakeTlsConnector,
        time_limit: Duration,
    ) -> Result<Connection> {
        let has_name = server.config.get_hostaddrs().is_empty()
            && !server.host.starts_with('/')
            && server.host.parse::<IpAddr>().is_err();
        let addresses = match has_name {
            true => timeout(time_limit, resolve(&server.host))
                .await
                .context("the name's look-up")??
                .into_iter()
                .map(Some)
                .collect(),
            false => vec![None],
        };
        let for_each = (time_limit / addresses.len().max(1) as u32).max(time_limit.min(2 * MOMENT));
        let for_each = server
            .config
            .get_connect_timeout()
            .copied()
            .unwrap_or(for_each);
        let mut failure = anyhow!("the name has no address");
        for address in addresses {
            let error = match timeout(for_each, self.open(server, address, tls.clone())).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(error)) => explain(error),
                Err(_) => anyhow!("no answer within {for_each:?}"),
            };
            // Keep an error that a server sent. It says more than a timeout at another address.
            if sql_state(&failure).is_none() {
                failure = error;
            }
        }
        Err(failure)
    }

    /// How many connections have broken or gone silent.
    pub(crate) fn losses(&self) -> u64 {
        self.losses.load(Relaxed)
    }

    pub(crate) fn note_loss(&self) {
        self.losses.fetch_add(1, Relaxed);
    }

    async fn open(
        &self,
        server: &Server,
        address: Option<IpAddr>,
        tls: MakeTlsConnector,
    ) -> Result<Connection, tokio_postgres::Error> {
        let mut config = server.config.clone();
        if let Some(address) = address {
            config.hostaddr(address);
        }
        if self.only_writable {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let (client, driver) = config.connect(tls.clone()).await?;
        let losses = self.losses.clone();
        let driver = AbortOnDropHandle::new(tokio::spawn(async move {
            if driver.await.is_err() {
                losses.fetch_add(1, Relaxed);
            }
        }));
        let sql =
            "SELECT extract(epoch FROM current_setting('statement_timeout')::interval)::float8";
        let seconds: f64 = client.query_typed(sql, &[]).await?[0].get(0);
        Ok(Connection {
            client,
            statement_timeout: (seconds > 0.0).then(|| Duration::from_secs_f64(seconds)),
            resolved: address.map(|address| (server.host.clone(), address, Instant::now())),
            tls,
            driver,
        })
    }
}
