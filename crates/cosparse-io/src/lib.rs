//! Arrays, images, audio and plots for cosparse.

pub mod mosaic;
pub mod plot;
