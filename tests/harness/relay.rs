//! The real `outbox-relay` binary.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::Command;

use super::{Build, Db, Process, eventually, free_port, scratch};

pub fn relay_command() -> Command {
    Build::under_test().relay()
}

pub struct Relay {
    process: Process,
    pub url: String,
    file: PathBuf,
}

impl Relay {
    pub async fn kafka(db: &Db, brokers: &str) -> Self {
        Self::start(
            &db.url,
            &format!("[destinations.default.kafka]\nbrokers = '{brokers}'"),
        )
        .await
    }

    /// Starts a relay that delivers to `url`. `more` is appended to the destination's `http`
    /// section.
    pub async fn http(db: &Db, url: &str, more: &str) -> Self {
        Self::start(
            &db.url,
            &format!("[destinations.default.http]\nurl = '{url}'\n{more}"),
        )
        .await
    }

    pub async fn start(database_url: &str, settings: &str) -> Self {
        let mut relay = Self::spawn(database_url, settings, &[]);
        relay.started().await;
        relay
    }

    pub fn spawn(database_url: &str, settings: &str, variables: &[(&str, &str)]) -> Self {
        let mut command = relay_command();
        command.envs(variables.iter().copied());
        Self::spawn_with(command, database_url, settings)
    }

    pub fn spawn_with(mut command: Command, database_url: &str, settings: &str) -> Self {
        let (file, address) = (
            scratch("relay").join("relay.toml"),
            format!("127.0.0.1:{}", free_port()),
        );
        std::fs::write(&file, settings).unwrap();
        command
            .args(["run", "--listen", &address, "--config"])
            .arg(&file);
        command.env("OUTBOX_DATABASE_URL", database_url);
        Relay {
            process: Process::start(&mut command),
            url: format!("http://{address}"),
            file,
        }
    }

    pub async fn started(&mut self) {
        eventually("the relay to start", async || {
            assert!(self.status().is_none(), "the relay ended");
            self.log().contains("started").then_some(())
        })
        .await
    }

    pub async fn until_logged(&self, text: &str) {
        super::until(&format!("{text:?} in the relay's log"), || {
            self.log().contains(text)
        })
        .await
    }

    pub async fn get(&self, path: &str) -> (u16, String) {
        let response = reqwest::get(format!("{}{path}", self.url)).await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub async fn until_page_has(&self, path: &str, text: &str) {
        eventually(&format!("{text:?} in {path}"), async || {
            self.get(path).await.1.contains(text).then_some(())
        })
        .await
    }

    /// Rewrites the relay's config file, sends SIGHUP, and waits until the relay has accepted or
    /// refused the new settings.
    pub async fn reload(&self, settings: &str) {
        let answers =
            || ["reloaded", "cannot reload"].map(|answer| self.log().matches(answer).count());
        let before = answers();
        std::fs::write(&self.file, settings).unwrap();
        self.signal(nix::sys::signal::Signal::SIGHUP);
        super::until("the reload", || answers() != before).await
    }

    pub fn threads(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/task", self.pid()))
            .unwrap()
            .count()
    }

    /// Sends SIGTERM, and checks that the relay exits with status 0.
    pub async fn stop(&mut self) {
        self.signal(nix::sys::signal::Signal::SIGTERM);
        assert!(self.exit().await.success());
    }

    /// The relay's peak resident memory, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }
}

impl Deref for Relay {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Relay {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

/// A finished command.
pub struct Run {
    pub code: i32,
    pub out: String,
    pub errors: String,
}

impl Run {
    pub async fn of(command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let result =
            tokio::time::timeout(super::PATIENCE, command.kill_on_drop(true).output()).await;
        let result = result.expect("the command did not end").unwrap();
        let [out, errors] =
            [result.stdout, result.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run {
            code: result.status.code().unwrap(),
            out,
            errors,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.errors);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).expect(&self.out)
    }
}

/// Runs `outbox-relay` with arguments that a shell splits.
pub async fn cli(database_url: &str, arguments: &str) -> Run {
    cli_of(Build::under_test(), database_url, arguments).await
}

pub async fn cli_of(build: Build, database_url: &str, arguments: &str) -> Run {
    let (relay, mut shell) = (build.relay(), Command::new("sh"));
    shell.env_clear().envs(
        relay
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    shell
        .env("OUTBOX_DATABASE_URL", database_url)
        .args(["-c", &format!("exec \"$0\" {arguments}")])
        .arg(relay.get_program());
    Run::of(shell).await
}
