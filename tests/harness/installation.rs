//! A copy of PostgreSQL's programs with the extension added. The system's own installation is never
//! written to.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use nix::unistd::{Uid, User};

use super::{Build, output, scratch};

/// The user to run servers as if the tests run as root, because PostgreSQL refuses to run as root.
pub(super) fn server_user() -> Option<User> {
    Uid::effective()
        .is_root()
        .then(|| User::from_name("nobody").unwrap().expect("no user nobody"))
}

pub struct Installation {
    bin: PathBuf,
    lib: PathBuf,
    extension_folder: PathBuf,
    locales: PathBuf,
    pub major: u32,
    /// Whether it was built with messages in other languages.
    pub translated: bool,
}

impl Installation {
    /// The installation that `PG_CONFIG` names, copied once for all tests.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Installation>> =
            LazyLock::new(|| Installation::copy(&Installation::pg_config()));
        SHARED.clone()
    }

    pub fn pg_config() -> String {
        std::env::var("PG_CONFIG").unwrap_or("pg_config".into())
    }

    /// An installation without the extension, as on a managed server. An installation in the
    /// download cache is shared and not copied, so it keeps the extension.
    pub fn stock() -> Arc<Self> {
        let installation = Self::without_ours(&Self::pg_config());
        if !installation.bin.starts_with(super::cache()) {
            // This is a link, if the developer has installed the extension.
            _ = std::fs::remove_file(installation.extension_folder.join("outbox.control"));
        }
        Arc::new(installation)
    }

    pub fn copy(pg_config: &str) -> Arc<Self> {
        let installation = Self::without_ours(pg_config);
        let Installation {
            lib,
            extension_folder,
            major,
            ..
        } = &installation;
        add_extension(
            &Build::under_test().extension(*major),
            lib,
            extension_folder,
        );
        let library = lib.join(Build::under_test().library());
        output(
            Command::new("chmod")
                .args(["-R", "a+rX"])
                .args([&library, extension_folder]),
        );
        Arc::new(installation)
    }

    fn without_ours(pg_config: &str) -> Self {
        let ask = |option| {
            output(Command::new(pg_config).arg(option))
                .trim()
                .to_owned()
        };
        let major = ask("--version")
            .split([' ', '.'])
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        // The server finds `lib` and `share` relative to its own real path. So the programs are
        // copied, and the other files are linked.
        // conda-forge's builds cannot be moved. They live in the tests' own download cache, so they
        // are changed in place.
        let (prefix, in_place) = (
            scratch("installation"),
            Path::new(&ask("--bindir")).starts_with(super::cache()),
        );
        let [bin, lib, share, _] = [
            ("--bindir", "-rL"),
            ("--pkglibdir", "-rs"),
            ("--sharedir", "-rs"),
            ("--localedir", "-rs"),
        ]
        .map(|(option, how)| {
            let (from, to) = (
                ask(option),
                prefix.join(ask(option).trim_start_matches('/')),
            );
            if in_place || !Path::new(&from).exists() {
                return PathBuf::from(from);
            }
            std::fs::create_dir_all(&to).unwrap();
            output(
                Command::new("cp")
                    .args([how, "-n", &format!("{from}/.")])
                    .arg(&to),
            );
            to
        });
        output(Command::new("chmod").args(["-R", "a+rX"]).arg(&prefix));
        Installation {
            bin,
            lib,
            extension_folder: share.join("extension"),
            locales: prefix,
            major,
            translated: ask("--configure").contains("--enable-nls"),
        }
    }

    /// Lets `CREATE EXTENSION` name the version of that release.
    pub fn add_script_of(&self, release: Build) {
        // This version has its control file. A second one would change the library's name for the
        // tests that are running.
        if release == Build::Current {
            return;
        }
        let script = release
            .extension(self.major)
            .join(format!("share/outbox--{}.sql", release.version()));
        static COPYING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = COPYING.lock().unwrap();
        let control = scratch("control").join(format!("outbox--{}.control", release.version()));
        std::fs::write(
            &control,
            format!("module_pathname = '{}'", release.library()),
        )
        .unwrap();
        output(
            Command::new("install")
                .args(["--compare", "-m", "644"])
                .args([&script, &control, &self.extension_folder]),
        );
    }

    /// Runs pg_repack on these tables, or on all if none is named.
    ///
    /// pg_repack waits for each lock under a `statement_timeout` of 100 ms. On a busy machine, that
    /// timeout sometimes hits the statement after the `LOCK`. pg_repack then cleans up and gives up,
    /// so it is started again.
    pub async fn repack(&self, port: u16, database: &str, tables: &[String]) {
        const TRIES: usize = 5;
        for tries_left in (0..TRIES).rev() {
            let mut repack = self.command("pg_repack");
            repack.args(["-h", "127.0.0.1", "-p", &port.to_string()]);
            repack.args(tables.iter().flat_map(|table| ["--table", table]));
            repack.arg(database);
            let mut repack = tokio::process::Command::from(repack);
            let result =
                tokio::time::timeout(10 * super::PATIENCE, repack.kill_on_drop(true).output());
            let result = result.await.expect("pg_repack did not end").unwrap();
            if result.status.success() {
                return;
            }
            let errors = String::from_utf8_lossy(&result.stderr);
            let has_timed_out = errors.contains("canceling statement due to statement timeout");
            assert!(has_timed_out && tries_left > 0, "{errors}");
        }
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extension_folder
            .join(format!("{name}.control"))
            .exists()
    }

    pub fn bin(&self) -> &Path {
        &self.bin
    }

    /// Compiles a locale such as `de_DE` for this installation, and returns the locale's full name.
    pub fn add_locale(&self, language: &str) -> String {
        let name = format!("{language}.UTF-8");
        output(
            Command::new("localedef")
                .args(["-f", "UTF-8", "-i", language])
                .arg(self.locales.join(&name)),
        );
        name
    }

    /// A command that runs as the server's user. `program` is one of this installation's programs,
    /// or the full path of any other.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command
            .env_clear()
            .env("LC_ALL", "C.UTF-8")
            .env("LOCPATH", &self.locales)
            .env("PATH", "/usr/bin:/bin")
            .env("PGUSER", "postgres")
            .current_dir("/");
        if let Some(user) = server_user() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }
}

fn add_extension(built: &Path, lib: &Path, extension_folder: &Path) {
    for (from, to) in [("lib/.", lib), ("share/.", extension_folder)] {
        output(
            Command::new("cp")
                .args(["-r", "--remove-destination"])
                .arg(built.join(from))
                .arg(to),
        );
    }
    // Remove the `$libdir/` prefix, so that a server's `dynamic_library_path` can choose another
    // build of the library.
    let control = extension_folder.join("outbox.control");
    std::fs::write(
        &control,
        std::fs::read_to_string(&control)
            .unwrap()
            .replace("$libdir/", ""),
    )
    .unwrap();
}
