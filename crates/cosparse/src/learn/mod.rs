//! Trainers, which return models.

pub mod denoiser;
mod dictionary;
mod operator;
mod pool;
mod stages;

pub use dictionary::{DictionaryOptions, learn_dictionary};
pub use operator::{OperatorMethod, OperatorOptions, learn_analysis_operator, random_frame};
