//! Plots, as SVG.

mod decay;

pub use decay::decay_svg;
