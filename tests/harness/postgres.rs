//! Throwaway PostgreSQL clusters.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use nix::sys::signal::Signal;

use super::installation::server_user;
use super::{Build, Installation, Process, Session, free_port, output, scratch};

pub struct Postgres {
    pub installation: Arc<Installation>,
    /// Contains the `data` directory, and belongs to the server's user.
    pub folder: PathBuf,
    pub port: u16,
    process: Option<Process>,
}

impl Postgres {
    /// The cluster in which each test gets a database.
    pub fn shared() -> &'static Postgres {
        static SHARED: LazyLock<Postgres> =
            LazyLock::new(|| Postgres::start("fsync = off\nmax_connections = 200"));
        &SHARED
    }

    pub fn start(settings: &str) -> Self {
        let mut postgres = Self::init(Installation::shared());
        postgres.configure(settings);
        postgres.restart();
        postgres
    }

    /// A server without the extension's files and roles, like a managed server.
    pub fn stock() -> Self {
        let mut postgres = Self::init(Installation::stock());
        postgres.configure("fsync = off");
        postgres.restart();
        postgres
    }

    /// A server whose clock [`Postgres::set_clock`] moves.
    pub fn with_own_clock() -> Self {
        let mut postgres = Self::init(Installation::shared());
        postgres.configure("fsync = off");
        postgres.set_clock("+0");
        postgres.restart();
        postgres
    }

    /// Sets the offset of the server's clock from the real time, such as `+8h`.
    pub fn set_clock(&self, offset: &str) {
        let staged = self.folder.join("staged clock");
        std::fs::write(&staged, offset).unwrap();
        std::fs::rename(staged, self.folder.join("clock")).unwrap();
    }

    /// A server that has a release's files beside this version's, as after the package is upgraded
    /// and before the extension is.
    pub fn with_library_of(release: Build) -> Self {
        let mut postgres = Self::init(Installation::shared());
        postgres.installation.add_script_of(release);
        let built = release.extension(postgres.installation.major).join("lib");
        let library = postgres.folder.join(release.library());
        std::fs::copy(built.join(release.library()), &library).unwrap();
        Self::give_to_server(&library);
        postgres.configure(&format!(
            "fsync = off\ndynamic_library_path = '{}:$libdir'",
            postgres.folder.display()
        ));
        postgres.restart();
        postgres
    }

    /// A cluster that is not running yet.
    pub fn init(installation: Arc<Installation>) -> Self {
        let postgres = Self::without_data(installation);
        let mut initdb = postgres.installation.command("initdb");
        output(
            initdb
                .args([
                    "-U",
                    "postgres",
                    "-A",
                    "trust",
                    "-E",
                    "UTF8",
                    "--no-sync",
                    "--data-checksums",
                ])
                .arg(postgres.data()),
        );
        postgres.configure("listen_addresses = '127.0.0.1'\nmax_prepared_transactions = 30");
        postgres
    }

    fn without_data(installation: Arc<Installation>) -> Self {
        let folder = scratch("postgres");
        Self::give_to_server(&folder);
        Postgres {
            installation,
            folder,
            port: free_port(),
            process: None,
        }
    }

    pub fn give_to_server(path: &Path) {
        if let Some(user) = server_user() {
            std::os::unix::fs::chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
                .unwrap();
        }
    }

    /// A streaming standby of this server.
    pub fn standby(&self) -> Self {
        let mut standby = Self::without_data(self.installation.clone());
        let mut backup = self.installation.command("pg_basebackup");
        output(
            backup
                .args([
                    "-R",
                    "--no-sync",
                    "-c",
                    "fast",
                    "-d",
                    &self.url("postgres"),
                    "-D",
                ])
                .arg(standby.data()),
        );
        standby.restart();
        standby
    }

    /// Crashes the server, and promotes a standby that has every commit, at the same address.
    pub async fn fail_over(&mut self) {
        let mut standby = tokio::task::block_in_place(|| self.standby());
        let primary = Session::connect(&self.url("postgres")).await;
        primary
            .sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
            .await;
        primary.sql("SELECT pg_reload_conf()").await;
        primary
            .until("SELECT sync_state FROM pg_stat_replication", "sync")
            .await;
        // Each backend applies the new setting only at its next statement, so allow time for that.
        super::pause(1000).await;
        let written = primary.sql("SELECT pg_current_wal_flush_lsn()").await;
        primary
            .until(
                &format!("SELECT flush_lsn >= '{written}' FROM pg_stat_replication"),
                "t",
            )
            .await;
        tokio::task::block_in_place(|| {
            self.crash();
            output(
                self.installation
                    .command("pg_ctl")
                    .args(["promote", "-D"])
                    .arg(standby.data()),
            );
            standby.shut_down();
            std::fs::remove_dir_all(self.data()).unwrap();
            standby.port = self.port;
            standby.restart();
        });
        *self = standby;
    }

    pub fn data(&self) -> PathBuf {
        self.folder.join("data")
    }

    /// Appends the settings to `postgresql.conf`. They take effect at the next start.
    pub fn configure(&self, settings: &str) {
        let mut file = std::fs::File::options()
            .append(true)
            .open(self.data().join("postgresql.conf"))
            .unwrap();
        writeln!(file, "{settings}").unwrap();
    }

    /// Stops without a checkpoint, so the next start replays the WAL.
    pub fn crash(&mut self) {
        self.process = None;
    }

    pub fn shut_down(&mut self) {
        output(
            self.installation
                .command("pg_ctl")
                .args(["stop", "-m", "fast", "-D"])
                .arg(self.data()),
        );
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.crash();
        let mut command = self.installation.command("postgres");
        command
            .arg("-D")
            .arg(self.data())
            .arg("-k")
            .arg(&self.folder)
            .args(["-p", &self.port.to_string()]);
        if self.folder.join("clock").exists() {
            command
                .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketime.so.1")
                .env("FAKETIME_TIMESTAMP_FILE", self.folder.join("clock"))
                .envs([
                    ("FAKETIME_NO_CACHE", "1"),
                    ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
                ]);
        }
        let mut process =
            Process::start_with(&mut command, &self.folder.join("log"), Signal::SIGQUIT);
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
