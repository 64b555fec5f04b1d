//! The servers that a connection string names, each with its own settings.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio_postgres::config::SslMode;

use super::conninfo::{Options, in_home};
use super::passfile::password_from;

pub struct Server {
    pub host: String,
    pub port: u16,
    pub config: tokio_postgres::Config,
}

pub fn list(mut options: Options, mode: SslMode) -> Result<Vec<Server>> {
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
    // Translate libpq's options into those that tokio-postgres knows.
    if let Some(attributes) = options.get_mut("target_session_attrs") {
        *attributes = attributes
            .replace("prefer-standby", "any")
            .replace("primary", "read-write")
            .replace("standby", "read-only");
    }
    if let Some(count) = options.remove("keepalives_count") {
        options.insert("keepalives_retries".into(), count);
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
            if let (None, Some(password)) = (base.get_password(), password_from(&passwords, wanted))
            {
                server.password(password);
            }
            Ok(Server {
                port: server.get_ports()[0],
                host,
                config: server,
            })
        })
        .collect()
}
