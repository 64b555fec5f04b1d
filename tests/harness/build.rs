//! Which build of the product runs: this tree's, or a release's.

use std::path::PathBuf;
use std::process::Command;

use super::{Engine, target};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Build {
    Current,
    /// An earlier release, which the Makefile builds from git.
    Release(&'static str),
}

impl Build {
    pub const FIRST_RELEASE: Build = Build::Release("0.1.0");
    pub const LAST_RELEASE: Build = Build::Release("0.2.0");
    pub const RELEASES: [Build; 2] = [Build::FIRST_RELEASE, Build::LAST_RELEASE];

    /// Each release with each engine that it had.
    pub const INSTALLATIONS: [(Build, Engine); 3] = [
        (Build::FIRST_RELEASE, Engine::Native),
        (Build::LAST_RELEASE, Engine::Native),
        (Build::LAST_RELEASE, Engine::Sql),
    ];

    /// This tree's build, or the last release under `OUTBOX_BUILD=released`. Use the latter to show
    /// that a test or the fault run catches a bug that the last release had.
    pub fn under_test() -> Self {
        match std::env::var("OUTBOX_BUILD").as_deref() {
            Ok("released") => Build::LAST_RELEASE,
            Ok(other) => panic!("OUTBOX_BUILD can only be \"released\", not {other:?}"),
            Err(_) => Build::Current,
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Build::Current => env!("CARGO_PKG_VERSION"),
            Build::Release(version) => version,
        }
    }

    /// The folder with the build's output. A release's folder also has its `source`.
    pub fn folder(self) -> PathBuf {
        match self {
            Build::Current => target(),
            Build::Release(version) => target().join("released").join(version),
        }
    }

    /// The file name of the extension's shared library.
    pub fn library(self) -> String {
        match self {
            Build::Release("0.1.0" | "0.2.0") => "outbox.so".into(),
            _ => format!("outbox-{}.so", self.version()),
        }
    }

    /// The folder that contains the extension's `lib` and `share`.
    pub fn extension(self, major: u32) -> PathBuf {
        let built = self.folder().join(format!("extension/{major}"));
        assert!(
            built.exists(),
            "{} is not built; use the make targets",
            built.display()
        );
        built
    }

    /// A command that runs the relay in a clean environment, so no variable of the developer's
    /// shell configures it.
    pub fn relay(self) -> Command {
        let mut command = Command::new(self.folder().join(match self {
            Build::Current => "release/outbox-relay",
            Build::Release(_) => "outbox-relay",
        }));
        command
            .env_clear()
            .env("HOME", "/nonexistent")
            .env("USER", "tester");
        command
    }
}
