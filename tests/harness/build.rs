//! Which build of the product runs: this tree's, or the last release's.

use std::path::PathBuf;
use std::process::Command;

use super::target;

#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    Current,
    Released,
}

impl Build {
    /// `OUTBOX_BUILD=released` shows that a test or the fault run catches a fault of the release.
    pub fn under_test() -> Self {
        match std::env::var("OUTBOX_BUILD").as_deref() {
            Ok("released") => Build::Released,
            Ok(other) => panic!("OUTBOX_BUILD can only be \"released\", not {other:?}"),
            Err(_) => Build::Current,
        }
    }

    /// The folder that holds the extension's `lib` and `share`.
    pub fn extension(self, major: u32) -> PathBuf {
        let root = match self {
            Build::Current => target(),
            Build::Released => target().join("released"),
        };
        let built = root.join(format!("extension/{major}"));
        assert!(
            built.exists(),
            "{} is not built; use the make targets",
            built.display()
        );
        built
    }

    /// The relay, without the settings that this shell may have.
    pub fn relay(self) -> Command {
        let mut command = Command::new(target().join(match self {
            Build::Current => "release/outbox-relay",
            Build::Released => "released/outbox-relay",
        }));
        command
            .env_clear()
            .env("HOME", "/nonexistent")
            .env("USER", "tester");
        command
    }
}
