//! Builds TLS connectors. Building one loads all of the system's root certificates, so connectors
//! are cached, and shared by sinks with equal settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use native_tls::{Certificate, Identity, TlsConnector};
use outbox_config::Http;

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    /// The destination's server. If `ca_file` is set, only the roots in that file are trusted.
    Receiver,
    /// The OAuth2 token endpoint. It may be a public service even if the receiver uses a private
    /// CA, so the system's roots are trusted as well as `ca_file`.
    TokenProvider,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Settings {
    roots: Option<Vec<u8>>,
    only_those_roots: bool,
    certificate: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
}

static MADE: Mutex<BTreeMap<Settings, TlsConnector>> = Mutex::new(BTreeMap::new());

pub fn connector(http: &Http, peer: Peer) -> Result<TlsConnector> {
    let read = |path: &Option<PathBuf>| {
        let read = |path: &PathBuf| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        path.as_ref().map(read).transpose()
    };
    let settings = Settings {
        roots: read(&http.ca_file)?,
        only_those_roots: http.ca_file.is_some() && peer == Peer::Receiver,
        certificate: read(&http.client_cert_file)?,
        key: read(&http.client_key_file)?,
    };
    let mut made = MADE.lock().unwrap();
    if let Some(connector) = made.get(&settings) {
        return Ok(connector.clone());
    }
    let connector = build(&settings)?;
    made.insert(settings, connector.clone());
    Ok(connector)
}

fn build(settings: &Settings) -> Result<TlsConnector> {
    let mut builder = TlsConnector::builder();
    builder.disable_built_in_roots(settings.only_those_roots);
    if let Some(pem) = &settings.roots {
        let roots = Certificate::stack_from_pem(pem)
            .ok()
            .filter(|roots| !roots.is_empty());
        for root in roots.context("ca_file holds no PEM certificate")? {
            builder.add_root_certificate(root);
        }
    }
    match (&settings.certificate, &settings.key) {
        (Some(certificate), Some(key)) => {
            let identity = Identity::from_pkcs8(certificate, key);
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
