//! Opening a connection: each host in turn, each with a deadline, over TLS as the URL asks.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_util::task::AbortOnDropHandle;

use super::conninfo::{self, Options};
use outbox_config::Secret;

/// Dropping it closes the socket, even if the server has gone silent.
pub struct Connection {
    pub client: tokio_postgres::Client,
    /// The limit that an administrator has set, which we never raise.
    pub statement_timeout: Option<Duration>,
    _driver: AbortOnDropHandle<()>,
}

#[derive(Clone)]
pub struct Connector {
    servers: Vec<(String, tokio_postgres::Config)>,
    tls: MakeTlsConnector,
    timeout: Duration,
    /// Shared by its clones.
    losses: Arc<AtomicU64>,
}

impl Connector {
    pub fn new(url: Option<&Secret>, password: Option<&Secret>, timeout: Duration) -> Result<Self> {
        let text = url.map(Secret::reveal).transpose()?.unwrap_or_default();
        let mut options = conninfo::parse(&text, |name| std::env::var(name).ok())?;
        ensure!(
            !options.is_empty(),
            "not set; pass --database-url, or set OUTBOX_DATABASE_URL or the PG* variables"
        );
        if let Some(password) = password {
            options.insert(
                "password".into(),
                password.reveal().context("database_password")?,
            );
        }
        options
            .entry("application_name".into())
            .or_insert("outbox-relay".into());
        let (mode, tls) = tls(&mut options)?;
        let servers = servers(options, mode)?;
        let timeout = servers[0]
            .1
            .get_connect_timeout()
            .copied()
            .unwrap_or(timeout / servers.len() as u32);
        Ok(Connector {
            servers,
            tls,
            timeout,
            losses: Arc::default(),
        })
    }

    /// Passes over servers that are read-only.
    pub fn writable(mut self) -> Self {
        for (_, server) in &mut self.servers {
            server.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        self
    }

    pub async fn connect(&self) -> Result<Connection> {
        let mut failure = anyhow!("no host");
        for (name, server) in &self.servers {
            let error = match tokio::time::timeout(self.timeout, self.open(server)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(error)) => super::explain(error),
                Err(_) => anyhow!("no answer within {:?}", self.timeout),
            };
            failure = error.context(format!("cannot connect to PostgreSQL at {name}"));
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
        server: &tokio_postgres::Config,
    ) -> Result<Connection, tokio_postgres::Error> {
        let (client, driver) = server.connect(self.tls.clone()).await?;
        let losses = self.losses.clone();
        let _driver = AbortOnDropHandle::new(tokio::spawn(async move {
            if driver.await.is_err() {
                losses.fetch_add(1, Relaxed);
            }
        }));
        let sql =
            "SELECT extract(epoch FROM current_setting('statement_timeout')::interval)::float8";
        let seconds: f64 = client.query_typed(sql, &[]).await?[0].get(0);
        let statement_timeout = (seconds > 0.0).then(|| Duration::from_secs_f64(seconds));
        Ok(Connection {
            client,
            statement_timeout,
            _driver,
        })
    }
}

fn in_home(path: &str) -> Option<PathBuf> {
    std::env::home_dir()
        .map(|home| home.join(path))
        .filter(|path| path.exists())
}

fn tls(options: &mut Options) -> Result<(SslMode, MakeTlsConnector)> {
    let mut file = |option, default| {
        options
            .remove(option)
            .map(PathBuf::from)
            .or_else(|| in_home(default))
    };
    let root = file("sslrootcert", ".postgresql/root.crt");
    let identity = (
        file("sslcert", ".postgresql/postgresql.crt"),
        file("sslkey", ".postgresql/postgresql.key"),
    );
    let system_roots = root
        .as_ref()
        .is_some_and(|root| root.as_os_str() == "system");
    let name = options.remove("sslmode").unwrap_or(
        if system_roots {
            "verify-full"
        } else {
            "prefer"
        }
        .into(),
    );
    let (mode, verify) = match name.as_str() {
        "disable" => (SslMode::Disable, false),
        "allow" | "prefer" => (SslMode::Prefer, false),
        "require" => (SslMode::Require, root.is_some()),
        "verify-ca" | "verify-full" => (SslMode::Require, true),
        _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    };
    // Anybody can get a certificate from a public authority, so only the host name proves something.
    ensure!(
        name == "verify-full" || !system_roots,
        "sslrootcert=system needs sslmode=verify-full"
    );
    ensure!(
        name != "verify-ca" || root.is_some(),
        "sslmode=verify-ca needs sslrootcert"
    );

    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    builder.set_verify(if verify {
        SslVerifyMode::PEER
    } else {
        SslVerifyMode::NONE
    });
    if let Some(root) = root.filter(|_| verify && !system_roots) {
        builder.set_cert_store(X509StoreBuilder::new()?.build());
        builder
            .set_ca_file(&root)
            .with_context(|| format!("cannot read sslrootcert {}", root.display()))?;
    }
    if let (Some(cert), key) = identity {
        let key = key.context("sslcert needs sslkey")?;
        builder
            .set_certificate_chain_file(&cert)
            .with_context(|| format!("cannot read sslcert {}", cert.display()))?;
        builder
            .set_private_key_file(&key, SslFiletype::PEM)
            .with_context(|| format!("cannot use sslkey {}", key.display()))?;
    }
    postgres_openssl::set_postgresql_alpn(&mut builder)?;
    let mut connector = MakeTlsConnector::new(builder.build());
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(name == "verify-full");
        Ok(())
    });
    Ok((mode, connector))
}

fn servers(mut options: Options, mode: SslMode) -> Result<Vec<(String, tokio_postgres::Config)>> {
    let mut list = |option| {
        options
            .remove(option)
            .unwrap_or_default()
            .split(',')
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let passfile = options
        .remove("passfile")
        .map(PathBuf::from)
        .or_else(|| in_home(".pgpass"));
    let passwords = passfile
        .and_then(|path| std::fs::read_to_string(path).ok())
        .unwrap_or_default();
    if let Some(attributes) = options.get_mut("target_session_attrs") {
        *attributes = attributes
            .replace("prefer-standby", "any")
            .replace("primary", "read-write")
            .replace("standby", "read-only");
    }
    options.retain(|key, value| {
        key != "client_encoding" && (key != "gssencmode" || value == "require")
    });
    let quote = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
    let rest: String = options
        .iter()
        .map(|(key, value)| format!("{key}='{}' ", quote(value)))
        .collect();
    let mut base: tokio_postgres::Config = rest.parse().map_err(super::explain)?;
    base.ssl_mode(mode);

    let pick = |list: &[String], n: usize| {
        list.get(n)
            .or(list.first())
            .filter(|item| !item.is_empty())
            .cloned()
    };
    (0..hosts.len().max(addresses.len()))
        .map(|n| {
            let (mut server, address) = (base.clone(), pick(&addresses, n));
            let host = pick(&hosts, n)
                .or(address.clone())
                .unwrap_or("/var/run/postgresql".into());
            let port = pick(&ports, n).unwrap_or("5432".into());
            server.host(&host).port(port.parse().context("port")?);
            if let Some(address) = address {
                server.hostaddr(address.parse().context("hostaddr")?);
            }
            if host.starts_with('/') {
                server.ssl_mode(SslMode::Disable);
            }
            let user = base
                .get_user()
                .map(String::from)
                .or_else(|| std::env::var("USER").ok())
                .unwrap_or_default();
            let wanted = [
                if host.starts_with('/') {
                    "localhost"
                } else {
                    &host
                },
                &port,
                base.get_dbname().unwrap_or(&user),
                &user,
            ];
            if let (None, Some(password)) = (
                base.get_password(),
                conninfo::password_from(&passwords, wanted),
            ) {
                server.password(password);
            }
            Ok((format!("{host}:{port}"), server))
        })
        .collect()
}
