//! What can be wrong with an input.

/// Bad input, with its cause. A solve that merely stops early is a [`Status`](crate::Status).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument's value, size or shape is not allowed.
    #[error("{0}")]
    Invalid(String),
    /// An array holds NaN or infinity.
    #[error("{name} holds NaN or infinity at index {position:?}")]
    NonFinite {
        /// The argument's name.
        name: String,
        /// The first such entry.
        position: Vec<usize>,
    },
    /// An operator's `adjoint` does not match its `apply`.
    #[error(
        "the operator's adjoint is wrong: <A u, v> and <u, A^H v> differ by a relative {mismatch:.1e}"
    )]
    WrongAdjoint {
        /// The difference of the two products, relative to their typical size.
        mismatch: f64,
    },
    /// The caller's own operator failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
    /// The monitor stopped a job that has no partial result.
    #[error("cancelled")]
    Cancelled,
}

/// The result of anything that checks its input.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Refuses a parameter that is negative, NaN or infinite.
pub(crate) fn ensure_nonnegative(name: &str, value: f64) -> Result<()> {
    ensure!(
        value.is_finite() && value >= 0.0,
        "{name} must be finite and not negative, but is {value}"
    );
    Ok(())
}
