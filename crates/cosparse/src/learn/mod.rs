//! Trainers, which return models.

pub mod denoiser;
