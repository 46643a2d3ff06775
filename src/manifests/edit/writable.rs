//! Whether a file may be replaced.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use rustix::fs::{Access, access};

use crate::manifests::{files::folder_of, obstacle::Obstacle};

/// A fix replaces the file with a new one, which the file's own permissions wouldn't prevent.
pub fn check(real_path: &Path) -> Result<(), Obstacle> {
    let metadata = fs::metadata(real_path).map_err(|_| Obstacle::NoFile)?;
    let is_writable = |path| access(path, Access::WRITE_OK).is_ok();
    // root may write any file, so its mode counts too.
    let is_read_only = metadata.permissions().readonly() || !is_writable(real_path);
    if (real_path.iter()).any(|name| name.eq_ignore_ascii_case(".git")) {
        Err(Obstacle::InGitFolder)
    } else if is_read_only || !is_writable(folder_of(real_path)) {
        Err(Obstacle::ReadOnly)
    } else if metadata.nlink() > 1 {
        Err(Obstacle::HardLink)
    } else {
        Ok(())
    }
}
