//! `--render`: builds a kustomization with the user's own program.

use std::{
    io::ErrorKind,
    path::Path,
    process::{Command, Stdio},
};

use crate::manifests::{
    Error, Placement,
    files::{folder_of, real_path},
    source::SourceFile,
};

/// In the order of preference, because kubectl has an older kustomize built in.
const COMMANDS: [[&str; 2]; 2] = [["kustomize", "build"], ["kubectl", "kustomize"]];

pub fn build(kustomization: &Path, placement: Placement) -> Result<SourceFile, Error> {
    let error = |problem: String| Error::new(kustomization.display(), None, problem);
    // An absolute path can't be taken for a flag or for a repository's address.
    let folder = real_path(folder_of(kustomization));
    for [program, verb] in COMMANDS {
        let mut command = Command::new(program);
        match command.arg(verb).arg(&folder).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => {
                return Ok(SourceFile::built(kustomization, &output.stdout, placement));
            }
            Ok(output) => {
                let stderr = String::from_utf8_lossy(&output.stderr);
                // Warnings of deprecated fields come first.
                let lines = stderr.lines().filter(|line| !line.starts_with('#'));
                return Err(error(format!(
                    "`{program} {verb}` failed; correct this kustomization, or leave it out with --exclude. {}",
                    lines.collect::<Vec<_>>().join(" ")
                )));
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(error(format!("{program} couldn't be run: {cause}"))),
        }
    }
    Err(error(
        "--render needs kustomize or kubectl on the PATH".into(),
    ))
}
