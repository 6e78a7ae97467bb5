//! Trainers, which return models.

pub mod denoiser;
mod dictionary;
mod operator;
pub(crate) mod sensitivity;
mod timeline;
mod training_set;

pub use dictionary::{DictionaryOptions, learn_dictionary};
pub use operator::{OperatorMethod, OperatorOptions, learn_analysis_operator, random_frame};
