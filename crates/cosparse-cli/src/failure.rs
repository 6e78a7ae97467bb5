//! Bad input, in words for the user.

use std::path::Path;

/// Why a command did nothing.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    names_file: bool,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(message: String) -> Self {
        Self {
            message,
            names_file: false,
        }
    }

    /// Names the file that is to blame, unless one is named already.
    pub fn about(self, path: &Path) -> Self {
        if self.names_file {
            return self;
        }
        Self {
            message: format!("{}: {}", path.display(), self.message),
            names_file: true,
        }
    }
}

/// How a failure crosses from a job's own process.
#[cfg(target_os = "linux")]
impl Failure {
    pub fn to_message(&self) -> serde_json::Value {
        serde_json::json!({"error": self.message, "names_file": self.names_file})
    }

    pub fn from_message(message: &serde_json::Value) -> Option<Self> {
        Some(Self {
            message: message["error"].as_str()?.into(),
            names_file: message["names_file"] == true,
        })
    }
}

impl From<cosparse_io::Error> for Failure {
    fn from(error: cosparse_io::Error) -> Self {
        Self {
            message: error.to_string(),
            names_file: true,
        }
    }
}

impl From<cosparse::Error> for Failure {
    fn from(error: cosparse::Error) -> Self {
        // The core names this option as Python does.
        Self::new(
            error
                .to_string()
                .replace("channel_axis=", "--channel-axis "),
        )
    }
}

/// A [`Failure`] with a formatted message.
macro_rules! failure {
    ($($message:tt)*) => { $crate::failure::Failure::new(format!($($message)*)) };
}

/// Returns a [`failure!`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::failure::failure!($($message)*));
        }
    };
}

pub(crate) use {failure, require};
