//! Learned models, to and from bytes.

pub mod cascade;
