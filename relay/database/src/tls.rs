//! TLS as a connection string asks for it.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::config::SslMode;

use super::conninfo::{Options, in_home};

#[derive(Clone, PartialEq)]
pub struct Tls {
    pub mode: SslMode,
    verifies: bool,
    verifies_name: bool,
    sends_name: bool,
    /// The file of root certificates, or `None` for the system's roots.
    root: Option<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
    versions: [Option<SslVersion>; 2],
}

/// A cache of connectors, each with its settings and a hash of its certificate files. Building a
/// connector is slow, because it loads every root certificate of the system.
static MADE: Mutex<Vec<(Tls, u64, MakeTlsConnector)>> = Mutex::new(Vec::new());

fn version(options: &mut Options, option: &str) -> Result<Option<SslVersion>> {
    let known = |name: String| match name.to_lowercase().as_str() {
        "tlsv1" => Ok(SslVersion::TLS1),
        "tlsv1.1" => Ok(SslVersion::TLS1_1),
        "tlsv1.2" => Ok(SslVersion::TLS1_2),
        "tlsv1.3" => Ok(SslVersion::TLS1_3),
        _ => bail!("{option} must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3"),
    };
    options.remove(option).map(known).transpose()
}

impl Tls {
    /// Reads the TLS options, and removes them from `options`.
    pub fn take_from(options: &mut Options) -> Result<Self> {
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
        // Anybody can get a certificate from a public authority. With the system's roots, a
        // certificate therefore proves something only if its host name is checked.
        ensure!(
            name == "verify-full" || !system_roots,
            "sslrootcert=system needs sslmode=verify-full"
        );
        ensure!(
            name != "verify-ca" || root.is_some(),
            "sslmode=verify-ca needs sslrootcert"
        );

        let identity = match identity {
            (Some(certificate), key) => Some((certificate, key.context("sslcert needs sslkey")?)),
            (None, _) => None,
        };
        Ok(Tls {
            mode,
            verifies: verify,
            verifies_name: name == "verify-full",
            sends_name: options
                .remove("sslsni")
                .is_none_or(|sends| sends.starts_with('1')),
            root: root.filter(|_| verify && !system_roots),
            identity,
            versions: [
                version(options, "ssl_min_protocol_version")?,
                version(options, "ssl_max_protocol_version")?,
            ],
        })
    }

    /// A connector for the current contents of the certificate files. It is cached until they
    /// change.
    pub fn connector(&self) -> Result<MakeTlsConnector> {
        let identity = self
            .identity
            .iter()
            .flat_map(|(certificate, key)| [certificate, key]);
        let stamp = outbox_config::stamp(self.root.iter().chain(identity));
        let mut made = MADE.lock().unwrap();
        made.retain(|(tls, then, _)| tls != self || *then == stamp);
        if let Some((.., connector)) = made.iter().find(|(tls, ..)| tls == self) {
            return Ok(connector.clone());
        }
        let connector = self.build()?;
        made.push((self.clone(), stamp, connector.clone()));
        Ok(connector)
    }

    fn build(&self) -> Result<MakeTlsConnector> {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        builder.set_verify(if self.verifies {
            SslVerifyMode::PEER
        } else {
            SslVerifyMode::NONE
        });
        let [oldest, newest] = self.versions;
        builder.set_min_proto_version(oldest.or(Some(SslVersion::TLS1_2)))?;
        builder.set_max_proto_version(newest)?;
        if let Some(root) = &self.root {
            builder.set_cert_store(X509StoreBuilder::new()?.build());
            builder
                .set_ca_file(root)
                .with_context(|| format!("cannot read sslrootcert {}", root.display()))?;
        }
        if let Some((certificate, key)) = &self.identity {
            builder
                .set_certificate_chain_file(certificate)
                .with_context(|| format!("cannot read sslcert {}", certificate.display()))?;
            builder
                .set_private_key_file(key, SslFiletype::PEM)
                .with_context(|| format!("cannot use sslkey {}", key.display()))?;
        }
        postgres_openssl::set_postgresql_alpn(&mut builder)?;
        let mut connector = MakeTlsConnector::new(builder.build());
        let Tls {
            verifies_name,
            sends_name,
            ..
        } = *self;
        connector.set_callback(move |connection, _| {
            connection.set_verify_hostname(verifies_name);
            connection.set_use_server_name_indication(sends_name);
            Ok(())
        });
        Ok(connector)
    }
}
