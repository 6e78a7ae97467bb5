//! Errors that name the file.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A file that could not be read or written, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

impl Error {
    /// The kind of system error, unless the file's contents are to blame.
    pub fn kind(&self) -> Option<io::ErrorKind> {
        match &self.fault {
            Fault::System(error) => Some(error.kind()),
            Fault::Contents(_) => None,
        }
    }
}

/// What went wrong, before the file's name is attached.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}")]
    System(io::Error),
    #[error("{0}")]
    Contents(String),
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn truncated() -> Self {
        Self::Contents("the file is truncated".into())
    }

    /// Passes on a decoder's complaint.
    pub fn corrupt(format: &str, cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        Self::Contents(format!(
            "not a readable {format} file: {}",
            cause.trim_end()
        ))
    }

    pub fn in_file(self, path: &Path) -> Error {
        Error {
            path: path.to_owned(),
            fault: self,
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::truncated(),
            _ => Self::System(error),
        }
    }
}

/// A [`Fault::Contents`] with a formatted message.
macro_rules! fault {
    ($($message:tt)*) => { $crate::error::Fault::Contents(format!($($message)*)) };
}

/// Returns a [`fault!`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::fault!($($message)*));
        }
    };
}

pub(crate) use {fault, require};
