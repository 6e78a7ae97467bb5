//! Learned models, to and from bytes, and the signals that they describe.

mod analysis_operator;
mod archive;
pub mod cascade;
pub(crate) mod chunks;
mod coding;
mod dictionary;
mod grid;
mod patterns;
mod predictor;
mod signals;

use std::borrow::Cow;

pub use analysis_operator::AnalysisOperator;
pub(crate) use archive::{Archive, Stored};
pub(crate) use coding::{Coder, Prepared, Workers};
pub use coding::{Codes, Coding};
pub use dictionary::Dictionary;
pub use grid::{Grid, Samples};
pub use patterns::Patterns;
pub(crate) use predictor::Predictor;
pub use signals::Signals;
pub(crate) use signals::{center, normalize, restrict, sum};

use self::cascade::Cascade;
use crate::{Error, Result};

/// A model of any kind, as a file holds it.
///
/// ```
/// use cosparse::model::{Dictionary, Model, Patterns};
///
/// let atoms = Patterns::new(vec![1.0, 0.0, 0.6, 0.8], 2, None)?;
/// let model = Model::Dictionary(Dictionary::new(atoms));
/// assert_eq!(Model::from_bytes(&model.to_bytes())?, model);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Model {
    /// Rows to which signals are orthogonal.
    AnalysisOperator(AnalysisOperator),
    /// Atoms of which signals are made.
    Dictionary(Dictionary),
    /// A trained denoiser of images.
    Cascade(Cascade),
}

impl Model {
    /// The largest file that can hold a model, before or after decompression: 257 MiB.
    pub const MOST_BYTES: u64 = archive::MOST_BYTES;

    /// The name of its kind, as the file has it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::AnalysisOperator(_) => AnalysisOperator::KIND,
            Self::Dictionary(_) => Dictionary::KIND,
            Self::Cascade(_) => Cascade::KIND,
        }
    }

    /// Its rows or atoms.
    pub fn patterns(&self) -> Cow<'_, Patterns> {
        match self {
            Self::AnalysisOperator(operator) => Cow::Borrowed(operator.rows()),
            Self::Dictionary(dictionary) => Cow::Borrowed(dictionary.atoms()),
            Self::Cascade(cascade) => Cow::Owned(cascade.rows()),
        }
    }

    /// The contents of an `.npz` file. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let archive = match self {
            Self::AnalysisOperator(operator) => Archive::of(operator),
            Self::Dictionary(dictionary) => Archive::of(dictionary),
            Self::Cascade(cascade) => Archive::of(cascade),
        };
        archive.to_bytes()
    }

    /// The model in the contents of an `.npz` file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::from_bytes(bytes)?;
        match archive.kind()?.as_str() {
            AnalysisOperator::KIND => Stored::restore(&archive).map(Self::AnalysisOperator),
            Dictionary::KIND => Stored::restore(&archive).map(Self::Dictionary),
            Cascade::KIND => Stored::restore(&archive).map(Self::Cascade),
            other => Err(Error::Invalid(format!(
                "the model is of an unknown kind, {other:?}"
            ))),
        }
    }
}
