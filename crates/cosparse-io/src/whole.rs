//! Writing a file whole or not at all: beside its place at first, then renamed into it.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::error::{Error, Result, require};

pub(crate) type Sink = BufWriter<File>;
pub(crate) type Writer<'a> = &'a mut dyn FnMut(&mut Sink) -> Result<()>;

/// A complete file that is not yet in its place. Dropping it removes it.
pub(crate) struct Staged {
    file: File,
    temporary: Option<TempPath>,
    place: PathBuf,
}

impl Staged {
    pub fn commit(self) -> Result<()> {
        let temporary = match self.temporary {
            Some(temporary) => temporary,
            None => beside(&self.place, |path| nameless::link(&self.file, path))?.into_temp_path(),
        };
        Ok(temporary.persist(self.place).map_err(io::Error::from)?)
    }
}

pub(crate) fn stage(path: &Path, write: Writer) -> Result<Staged> {
    // Write through a symbolic link, not over it.
    let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let earlier = place.metadata().ok();
    require!(
        earlier.as_ref().is_none_or(|file| file.is_file()),
        "this is not a regular file"
    );
    if !folder(&place).is_dir() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "its folder does not exist").into());
    }
    let (file, temporary) = match nameless::create(folder(&place)) {
        Some(file) => (file, None),
        None => {
            // Unlike the default for temporary files, this gives the permissions of any new file.
            let (file, name) = beside(&place, |path| File::create_new(path))?.into_parts();
            (file, Some(name))
        }
    };
    if let Some(earlier) = &earlier {
        require!(!earlier.permissions().readonly(), "the file is read-only");
        file.set_permissions(earlier.permissions())?;
    }
    let mut sink = BufWriter::with_capacity(1 << 16, file);
    write(&mut sink)?;
    let file = sink.into_inner().map_err(io::IntoInnerError::into_error)?;
    // Waiting for the disk matters if a power cut could cost an earlier file, and on network file
    // systems, which have no nameless files and may report a full disk only now.
    if (earlier.is_some() || temporary.is_some()) && file.metadata()?.len() > 0 {
        file.sync_all().or_else(unless_refused)?;
    }
    Ok(Staged {
        file,
        temporary,
        place,
    })
}

/// Some shares and sticks refuse to wait for the disk, and write the data all the same.
fn unless_refused(error: io::Error) -> io::Result<()> {
    // `ERROR_INVALID_FUNCTION` and `ERROR_NOT_SUPPORTED`; `ENOTTY` and `ENOTSUP`.
    let codes: &[i32] = match std::env::consts::OS {
        "windows" => &[1, 50],
        "macos" => &[25, 45],
        _ => &[],
    };
    let is_refusal = matches!(
        error.kind(),
        ErrorKind::Unsupported | ErrorKind::InvalidInput
    ) || error
        .raw_os_error()
        .is_some_and(|code| codes.contains(&code));
    if is_refusal { Ok(()) } else { Err(error) }
}

fn folder(place: &Path) -> &Path {
    place.parent().unwrap_or(place)
}

/// Makes something under a new, hidden name.
fn beside<F>(place: &Path, make: impl Fn(&Path) -> io::Result<F>) -> io::Result<NamedTempFile<F>> {
    (tempfile::Builder::new().prefix(".cosparse-")).make_in(folder(place), make)
}

/// A file that gets its name last, so that a process which is killed leaves nothing behind.
#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, OFlags, linkat, open};

    use super::{File, Path, io};

    const DESCRIPTORS: &str = "/proc/self/fd";

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = open(folder, flags, 0o666.into()).ok()?;
        Path::new(DESCRIPTORS).is_dir().then(|| file.into())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let descriptor = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
        Ok(linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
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
