//! The settings that can be given as command-line flags or environment variables.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

/// The flags that every command takes.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct CommonFlags {
    /// A TOML file with the settings
    #[arg(long, env = "OUTBOX_CONFIG", global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// A URL or key=value string as psql takes it; the PG* variables fill the gaps
    #[arg(
        long,
        env = "OUTBOX_DATABASE_URL",
        hide_env_values = true,
        global = true,
        value_name = "URL"
    )]
    pub(crate) database_url: Option<String>,
    /// Only this one of the file's [databases]
    #[arg(long, env = "OUTBOX_DATABASE", global = true, value_name = "NAME")]
    pub(crate) database: Option<String>,
    /// A file that holds the database password
    #[arg(
        long,
        env = "OUTBOX_DATABASE_PASSWORD_FILE",
        global = true,
        value_name = "FILE"
    )]
    pub(crate) database_password_file: Option<PathBuf>,
    /// Sign in to Amazon RDS with IAM, in place of a password
    #[arg(long, env = "OUTBOX_DATABASE_AWS_IAM", global = true)]
    pub(crate) database_aws_iam: bool,
}

/// Serve the destination 'default' without a file.
#[derive(Clone, Default, clap::Args)]
pub struct KafkaFlags {
    /// Deliver the destination 'default' to these brokers
    #[arg(long, env = "OUTBOX_KAFKA_BROKERS", value_name = "HOST:PORT,...")]
    pub(crate) kafka_brokers: Option<String>,
    /// A librdkafka property for 'default'; repeat for more
    #[arg(long, value_name = "NAME=VALUE")]
    pub(crate) kafka_property: Vec<String>,
}

#[derive(Clone, Default, clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub kafka: KafkaFlags,
    /// Print the entries of 'default' as JSON lines and mark them done, and serve nothing else
    #[arg(long, conflicts_with_all = ["kafka_brokers", "kafka_property"])]
    pub stdout: bool,
    /// With --stdout: even though a real sink has served 'default' lately, and will miss them
    #[arg(long, requires = "stdout")]
    pub force: bool,
    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, env = "OUTBOX_LISTEN", value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,
    /// The name on this relay's leases [default: host and process id]
    #[arg(long, env = "OUTBOX_WORKER", value_name = "NAME")]
    pub worker: Option<String>,
    /// How log lines are written [default: text]
    #[arg(long, env = "OUTBOX_LOG_FORMAT")]
    pub log_format: Option<LogFormat>,
    /// error, warn, info or debug [default: info]
    #[arg(long, env = "OUTBOX_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<String>,
}
