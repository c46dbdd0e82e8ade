//! Writes that a crash leaves either whole or undone.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn cache_home() -> Result<PathBuf> {
    (env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from))
        .or_else(|| env::home_dir().map(|home| home.join(".cache")))
        .context("there is no home folder to cache in. Set XDG_CACHE_HOME")
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let folder = parent(path)?;
        let mut file = temporary(0o666).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(File::open(folder)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails unless `path` is absent or an empty folder.
pub fn write_folder_atomically(path: &Path, files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
    let write = || -> Result<()> {
        let staged = temporary(0o777).tempdir_in(parent(path)?)?;
        for (name, bytes) in files {
            write_atomically(&staged.path().join(name), bytes)?;
        }
        Ok(fs::rename(staged.path(), path)?)
    };
    write().with_context(|| format!("cannot write the folder {}", path.display()))
}

fn parent(path: &Path) -> Result<&Path> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    Ok(folder)
}

/// The umask decides who may read the result, as for any other file.
fn temporary(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(mode));
    builder
}
