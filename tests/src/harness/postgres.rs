//! Throwaway PostgreSQL clusters. The system's own installation is never written to.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};

use super::{Process, free_port, output, scratch};

/// PostgreSQL refuses to run as root.
fn server_user() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().expect("no user nobody"))
}

/// A private copy of a PostgreSQL installation, with our extension added.
pub struct Installation {
    bin: PathBuf,
    pub extension_folder: PathBuf,
    pub major: u32,
}

impl Installation {
    /// The one that `PG_CONFIG` names.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Installation>> = LazyLock::new(|| Installation::copy(&Installation::pg_config()));
        SHARED.clone()
    }

    pub fn pg_config() -> String {
        std::env::var("PG_CONFIG").unwrap_or("pg_config".into())
    }

    pub fn copy(pg_config: &str) -> Arc<Self> {
        let ask = |option| output(Command::new(pg_config).arg(option)).trim().to_owned();
        let major = ask("--version").split([' ', '.']).nth(1).unwrap().parse().unwrap();
        // The server finds lib and share relative to its own real path: programs are copied, the rest linked.
        let prefix = scratch("installation");
        let [bin, lib, share] =
            [("--bindir", "-rL"), ("--pkglibdir", "-rs"), ("--sharedir", "-rs")].map(|(option, how)| {
                let (from, to) = (ask(option), prefix.join(ask(option).trim_start_matches('/')));
                std::fs::create_dir_all(&to).unwrap();
                output(Command::new("cp").args([how, "-n", &format!("{from}/.")]).arg(&to));
                to
            });
        let built = super::target().join(format!("extension/{major}"));
        assert!(built.exists(), "the extension is not built for PostgreSQL {major}; use the make targets");
        let extension_folder = share.join("extension");
        for (from, to) in [("lib/.", &lib), ("share/.", &extension_folder)] {
            output(Command::new("cp").args(["-r", "--remove-destination"]).arg(built.join(from)).arg(to));
        }
        output(Command::new("chmod").args(["-R", "a+rX"]).arg(&prefix));
        Arc::new(Installation { bin, extension_folder, major })
    }

    pub fn bin(&self) -> &Path {
        &self.bin
    }

    /// One of its programs, or any other by its full path, run as the server's user.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command
            .env_clear()
            .env("LC_ALL", "C.UTF-8")
            .env("PATH", "/usr/bin:/bin")
            .env("PGUSER", "postgres")
            .current_dir("/");
        if let Some(user) = server_user() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }
}

pub struct Postgres {
    pub installation: Arc<Installation>,
    /// Holds `data`, and belongs to the server's user.
    pub folder: PathBuf,
    pub port: u16,
    process: Option<Process>,
}

impl Postgres {
    /// The cluster in which each test gets a database.
    pub fn shared() -> &'static Postgres {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::start("fsync = off\nmax_connections = 200"));
        &SHARED
    }

    pub fn start(settings: &str) -> Self {
        let mut postgres = Self::init(Installation::shared());
        postgres.configure(settings);
        postgres.restart();
        postgres
    }

    /// A cluster that is not running yet.
    pub fn init(installation: Arc<Installation>) -> Self {
        let postgres = Self::without_data(installation);
        let mut initdb = postgres.installation.command("initdb");
        output(
            initdb
                .args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "--data-checksums"])
                .arg(postgres.data()),
        );
        postgres.configure("listen_addresses = '127.0.0.1'\nmax_prepared_transactions = 10");
        postgres
    }

    fn without_data(installation: Arc<Installation>) -> Self {
        let folder = scratch("postgres");
        Self::give_to_server(&folder);
        Postgres { installation, folder, port: free_port(), process: None }
    }

    pub fn give_to_server(path: &Path) {
        if let Some(user) = server_user() {
            std::os::unix::fs::chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
        }
    }

    /// A streaming standby of this server.
    pub fn standby(&self) -> Self {
        let mut standby = Self::without_data(self.installation.clone());
        let mut backup = self.installation.command("pg_basebackup");
        output(backup.args(["-R", "--no-sync", "-c", "fast", "-d", &self.url("postgres"), "-D"]).arg(standby.data()));
        standby.restart();
        standby
    }

    pub fn data(&self) -> PathBuf {
        self.folder.join("data")
    }

    /// Takes effect at the next start.
    pub fn configure(&self, settings: &str) {
        let mut file = std::fs::File::options().append(true).open(self.data().join("postgresql.conf")).unwrap();
        writeln!(file, "{settings}").unwrap();
    }

    /// Stops without a checkpoint, so the next start replays the WAL.
    pub fn crash(&mut self) {
        self.process = None;
    }

    pub fn shut_down(&mut self) {
        output(self.installation.command("pg_ctl").args(["stop", "-m", "fast", "-D"]).arg(self.data()));
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.crash();
        let mut command = self.installation.command("postgres");
        command.arg("-D").arg(self.data()).arg("-k").arg(&self.folder).args(["-p", &self.port.to_string()]);
        let mut process = Process::start_with(&mut command, &self.folder.join("log"), Signal::SIGQUIT);
        let mut is_ready = self.installation.command("pg_isready");
        is_ready.args(["-q", "-h", "127.0.0.1", "-p", &self.port.to_string()]);
        process.await_start(|_| is_ready.status().unwrap().success());
        self.process = Some(process);
    }

    pub fn log(&self) -> String {
        self.process.as_ref().map(Process::log).unwrap_or_default()
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }
}
