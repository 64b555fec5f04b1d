//! Parses connection strings as psql does. tokio-postgres's own parser knows neither the TLS
//! options nor the PG* environment variables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

pub type Options = BTreeMap<String, String>;

const VARIABLES: [(&str, &str); 25] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("service", "PGSERVICE"),
];

/// Options that psql knows and the relay does not. Most of them restrict which servers to trust, so
/// ignoring them would be worse than failing.
const UNSUPPORTED: [&str; 11] = [
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "replication",
    "require_auth",
    "requirepeer",
    "service",
    "sslcertmode",
    "sslcrl",
    "sslcrldir",
    "sslpassword",
];

/// Options that hosting providers and other drivers put into their URLs. They are safe to ignore,
/// since none of them says where to connect or whom to trust.
const IGNORED: [&str; 7] = [
    "connection_limit",
    "pgbouncer",
    "pool_timeout",
    "schema",
    "sslcompression",
    "statement_cache_size",
    "supa",
];

/// Parses a URL or `key=value` pairs, and fills in missing options from the environment through
/// `variable`. Errors never quote the text, since any part of a mistyped URL may be a password.
pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Options> {
    let text = text.trim();
    let mut options = match text
        .strip_prefix("postgres://")
        .or_else(|| text.strip_prefix("postgresql://"))
    {
        Some(rest) => url(rest)?,
        None => {
            keywords(text).context("expected postgres://user@host/database or key=value pairs")?
        }
    };
    options.retain(|option, value| {
        !value.trim_matches(',').is_empty() && !IGNORED.contains(&option.as_str())
    });
    for older_spelling in ["ssl", "requiressl"] {
        match options.remove(older_spelling).as_deref() {
            Some("true" | "1") => _ = options.entry("sslmode".into()).or_insert("require".into()),
            Some("false" | "0") | None => {}
            Some(_) => bail!("{older_spelling} must be true or false"),
        }
    }
    for (option, name) in VARIABLES {
        if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
            options.entry(option.into()).or_insert(value);
        }
    }
    if let Some(option) = UNSUPPORTED
        .into_iter()
        .find(|option| options.contains_key(*option))
    {
        let variable = VARIABLES.iter().find(|(known, _)| *known == option);
        let or_variable = variable
            .map(|(_, name)| format!(" (or {name})"))
            .unwrap_or_default();
        bail!("{option}{or_variable} is not supported");
    }
    Ok(options)
}

fn url(rest: &str) -> Result<Options> {
    let decode =
        |text: &str| Ok::<_, anyhow::Error>(percent_decode_str(text).decode_utf8()?.into_owned());
    let mut options = Options::new();
    let authority = rest.split('/').next().unwrap_or_default();
    let rest = match authority.rfind('@') {
        Some(at) => {
            let (user, password) = rest[..at].split_once(':').unwrap_or((&rest[..at], ""));
            options.extend([
                ("user".into(), decode(user)?),
                ("password".into(), decode(password)?),
            ]);
            &rest[at + 1..]
        }
        None => rest,
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for server in servers.split(',') {
        let (host, port) = server
            .rsplit_once(':')
            .filter(|_| !server.ends_with(']'))
            .unwrap_or((server, ""));
        ensure!(
            port.is_empty() || port.parse::<u16>().is_ok(),
            "a port is no number; write a / in a password as %2F"
        );
        hosts.push(decode(host.trim_matches(['[', ']']))?);
        ports.push(port);
    }
    options.extend([
        ("host".into(), hosts.join(",")),
        ("port".into(), ports.join(",")),
        ("dbname".into(), decode(database)?),
    ]);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair
            .split_once('=')
            .context("a parameter after the ? has no =")?;
        options.insert(decode(key)?, decode(value)?);
    }
    Ok(options)
}

fn keywords(mut text: &str) -> Result<Options> {
    let mut options = Options::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=').context("a word has no =")?;
        let key = key.trim();
        ensure!(
            key.chars().all(|c| c.is_ascii_lowercase() || c == '_'),
            "a key is misspelt"
        );
        let rest = rest.trim_start();
        let quoted = rest.starts_with('\'');
        let (mut chars, mut value) = (rest[usize::from(quoted)..].chars(), String::new());
        loop {
            match chars.next() {
                Some('\\') => value.extend(chars.next()),
                Some('\'') if quoted => break,
                Some(c) if quoted || !c.is_whitespace() => value.push(c),
                None if quoted => bail!("a quote is not closed"),
                _ => break,
            }
        }
        options.insert(key.into(), value);
        text = chars.as_str().trim_start();
    }
    Ok(options)
}

/// The file at `path` in the home directory, where psql looks for its defaults, if it exists.
pub fn in_home(path: &str) -> Option<PathBuf> {
    std::env::home_dir()
        .map(|home| home.join(path))
        .filter(|path| path.exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flat(text: &str) -> String {
        let options = parse(text, |name| (name == "PGUSER").then(|| "from_env".into())).unwrap();
        options
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn reads_what_psql_reads() {
        assert_eq!(
            flat("postgresql://me:p%2Fw@x@a:1,[::1],[::2]:3/shop?sslmode=verify-full"),
            "dbname=shop host=a,::1,::2 password=p/w@x port=1,,3 sslmode=verify-full user=me"
        );
        assert_eq!(
            flat("postgres:///shop?host=%2Frun"),
            "dbname=shop host=/run user=from_env"
        );
        assert_eq!(
            flat(r"host = a password='it\'s a'  user=me"),
            "host=a password=it's a user=me"
        );
        assert_eq!(flat(""), "user=from_env");
    }

    #[test]
    fn a_service_in_the_environment_is_refused_and_not_passed_over() {
        let error = parse("", |name| (name == "PGSERVICE").then(|| "shop".into())).unwrap_err();
        assert_eq!(error.to_string(), "service (or PGSERVICE) is not supported");
    }

    #[test]
    fn errors_do_not_quote_the_password() {
        for text in [
            "postgres://me:hunter2/x@db/shop",
            "mysql://me:hunter2@db/shop?a=b",
            "password='hunter2",
        ] {
            assert!(!format!("{:#}", parse(text, |_| None).unwrap_err()).contains("hunter2"));
        }
    }
}
