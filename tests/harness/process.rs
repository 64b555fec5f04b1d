//! Child processes, scratch folders and ports.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// A shell process (`janitor.sh`) that outlives the tests. When they end, however that happens, it
/// stops their child processes and removes the scratch folder `root`.
struct Janitor {
    root: PathBuf,
    input: Mutex<ChildStdin>,
    _process: Child,
}

static JANITOR: LazyLock<Janitor> = LazyLock::new(|| {
    // Tests that run in parallel use more sockets than the usual soft limit of 1,024.
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let root = tempfile::Builder::new()
        .prefix("outbox-")
        .permissions(Permissions::from_mode(0o755))
        .tempdir()
        .unwrap()
        .keep();
    // The janitor gets its own process group, so that Ctrl-C does not kill it.
    let mut command = Command::new("bash");
    command
        .args(["-c", include_str!("janitor.sh"), "janitor"])
        .arg(&root)
        .process_group(0);
    let mut process = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    Janitor {
        root,
        input: Mutex::new(process.stdin.take().unwrap()),
        _process: process,
    }
});

fn tell_janitor(line: String) {
    JANITOR
        .input
        .lock()
        .unwrap()
        .write_all(line.as_bytes())
        .unwrap();
}

/// A new, empty folder.
pub fn scratch(name: &str) -> PathBuf {
    let path = JANITOR.root.join(super::unique(name));
    std::fs::create_dir(&path).unwrap();
    path
}

/// Returns an unused port. It is below the kernel's ephemeral range, so no outgoing connection
/// takes it before the caller binds it.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(rand::random_range(0..20_000)));
    let mut candidates =
        (0..20_000).map(|_| 12_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 20_000) as u16);
    // The trial must not listen. A child that another thread is starting holds a copy of every
    // socket for a moment, and one that listens would keep the caller from binding.
    let is_free = |port: &u16| {
        let trial = tokio::net::TcpSocket::new_v4().unwrap();
        trial.set_reuseaddr(true).unwrap();
        trial.bind(([127, 0, 0, 1], *port).into()).is_ok()
    };
    candidates.find(is_free).expect("no free port")
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command) -> String {
    let result = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [out, errors] =
        [result.stdout, result.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        result.status.success(),
        "{command:?} failed:\n{out}{errors}"
    );
    out
}

/// A running program, stopped when dropped. If the test is failing at that point, the end of the
/// program's log is printed.
pub struct Process {
    child: Child,
    log: PathBuf,
    stop: Signal,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::start_with(command, &scratch("log").join("output"), Signal::SIGKILL)
    }

    pub fn start_with(command: &mut Command, log: &Path, stop: Signal) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .process_group(0);
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {command:?}: {error}; use the make targets")
        });
        tell_janitor(format!("{} {}\n", child.id(), stop as i32));
        Process {
            child,
            log: log.into(),
            stop,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        _ = killpg(Pid::from_raw(self.pid() as i32), signal);
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub async fn exit(&mut self) -> ExitStatus {
        super::eventually("a process to end", async || self.status()).await
    }

    /// Blocks until a server that is starting is `ready`.
    pub fn await_start(&mut self, mut ready: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        while !ready(self) {
            assert!(
                self.status().is_none() && started.elapsed() < 2 * super::PATIENCE,
                "a server did not start"
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn await_port(&mut self, port: u16) {
        self.await_start(|_| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.status().is_none() {
            self.signal(self.stop);
            self.signal(Signal::SIGCONT);
            _ = self.child.wait();
        }
        tell_janitor(format!("{}\n", self.pid()));
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            // PostgreSQL names the parties of a deadlock only in its log, perhaps long before the end.
            if let Some(start) = lines
                .iter()
                .position(|line| line.contains("deadlock detected"))
            {
                eprintln!("{}", lines[start..lines.len().min(start + 25)].join("\n"));
            }
            eprintln!(
                "--- the end of a process's log ---\n{}",
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
    }
}
