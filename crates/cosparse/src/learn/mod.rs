//! Trainers, which return models.

pub mod denoiser;
mod dictionary;
mod operator;
mod pool;
mod timeline;

pub use dictionary::{DictionaryOptions, learn_dictionary};
pub use operator::{OperatorMethod, OperatorOptions, learn_analysis_operator, random_frame};
