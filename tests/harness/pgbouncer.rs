//! PgBouncer in transaction mode.

use super::{Postgres, Process, free_port, output, scratch};

pub struct PgBouncer {
    port: u16,
    _process: Process,
}

impl PgBouncer {
    /// Starts a pooler that logs every client in as `user`, and rotates the server connections from
    /// one transaction to the next.
    pub fn start(postgres: &Postgres, user: &str) -> Self {
        // From 1.21 on, PgBouncer can carry prepared statements across connections. That is turned
        // off here, because the relay must work without it.
        let version = output(std::process::Command::new("/usr/sbin/pgbouncer").arg("--version"));
        let minor: u32 = version.split('.').nth(1).unwrap().parse().unwrap();
        let unprepared = if minor >= 21 {
            "max_prepared_statements = 0"
        } else {
            ""
        };
        let (port, file) = (free_port(), scratch("pgbouncer").join("pgbouncer.ini"));
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user={user}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\ndefault_pool_size = 5\n{unprepared}\n",
            postgres.port
        );
        std::fs::write(&file, settings).unwrap();
        let mut process = Process::start(
            postgres
                .installation
                .command("/usr/sbin/pgbouncer")
                .arg(file),
        );
        process.await_port(port);
        PgBouncer {
            port,
            _process: process,
        }
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://anybody@127.0.0.1:{}/{database}", self.port)
    }
}
