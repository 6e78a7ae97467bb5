//! Writing a file whole or not at all: beside its place at first, then renamed into it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result, require};

pub(crate) type Sink = BufWriter<File>;
pub(crate) type Writer<'a> = &'a mut dyn FnMut(&mut Sink) -> Result<()>;

/// A complete file that is not yet in its place. Dropping it removes it.
pub(crate) struct Staged {
    temporary: TempPath,
    place: PathBuf,
}

impl Staged {
    pub fn commit(self) -> Result<()> {
        Ok(self
            .temporary
            .persist(self.place)
            .map_err(io::Error::from)?)
    }
}

pub(crate) fn stage(path: &Path, write: Writer) -> Result<Staged> {
    // Write through a symbolic link, not over it.
    let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = place.parent().unwrap_or(&place);
    let earlier = place.metadata().ok();
    require!(
        earlier.as_ref().is_none_or(|file| file.is_file()),
        "this is not a regular file"
    );
    if !folder.is_dir() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "its folder does not exist").into());
    }
    // Unlike the default for temporary files, this gives the permissions of any new file.
    let create = |path: &Path| File::create_new(path);
    let (file, temporary) = tempfile::Builder::new()
        .prefix(".cosparse-")
        .make_in(folder, create)?
        .into_parts();
    if let Some(earlier) = earlier {
        require!(!earlier.permissions().readonly(), "the file is read-only");
        file.set_permissions(earlier.permissions())?;
    }
    let mut sink = BufWriter::new(file);
    write(&mut sink)?;
    sink.into_inner()
        .map_err(io::IntoInnerError::into_error)?
        .sync_all()?;
    Ok(Staged { temporary, place })
}

pub(crate) fn write_whole(path: &Path, write: Writer) -> Result<()> {
    stage(path, write)?.commit()
}

/// Writes a file whole or not at all: after a failure or an interruption, an earlier file is intact.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> std::result::Result<(), Error> {
    write_whole(path, &mut |sink| Ok(sink.write_all(bytes)?)).map_err(|fault| fault.in_file(path))
}

/// Checks that a file could be written, so that no long computation is wasted.
pub fn check_place(path: &Path) -> std::result::Result<(), Error> {
    stage(path, &mut |_| Ok(()))
        .map(drop)
        .map_err(|fault| fault.in_file(path))
}
