//! Processes and folders that go away with us, even if we are killed.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

/// A shell that runs `script` once our end of its input closes.
fn watchdog(script: &str, argument: impl AsRef<OsStr>) -> Child {
    let script = format!("trap '' INT TERM; read -r _; {script}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "sh"]).arg(argument);
    shell
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

pub struct Folder {
    path: PathBuf,
    watchdog: Child,
}

impl Default for Folder {
    fn default() -> Self {
        let path = tempfile::Builder::new()
            .prefix("fluid-admission-")
            .tempdir()
            .unwrap()
            .keep();
        let watchdog = watchdog(r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#, &path);
        Self { path, watchdog }
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> String {
        self.path.join(name).to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self.join(name)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.watchdog.wait().ok();
    }
}

pub struct Process {
    child: Child,
    watchdog: Child,
    folder: Folder,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let folder = Folder::default();
        let log = File::create(folder.join("log")).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let watchdog = watchdog(r#"kill -9 "$1""#, child.id().to_string());
        Self {
            child,
            watchdog,
            folder,
        }
    }

    /// What it has printed, on either stream.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap()).into()
    }

    pub fn terminate(&self) {
        crate::tools::run(Command::new("sh").args([
            "-c",
            r#"kill "$0""#,
            &self.child.id().to_string(),
        ]));
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        let status = self.child.try_wait().unwrap();
        assert!(status.is_none(), "exited with {status:?}:\n{}", self.log());
    }

    /// `VmRSS` now, or its peak, `VmHWM`.
    pub fn memory_mib(&self, field: &str) -> f64 {
        let status = self.read_proc("status");
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }

    /// User and system time, in the kernel's ticks of 10 ms.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = self.read_proc("stat");
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        fields
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<f64>().unwrap())
            .sum::<f64>()
            / 100.0
    }

    fn read_proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- log of {}\n{}",
                self.child.id(),
                lines[lines.len().saturating_sub(12)..].join("\n")
            );
        }
        for process in [&mut self.watchdog, &mut self.child] {
            process.kill().ok();
            process.wait().ok();
        }
    }
}
