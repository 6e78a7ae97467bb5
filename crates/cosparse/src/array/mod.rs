//! Signals, images and volumes: their channels, their units, and their tiles.

mod band;
mod cosine;
mod cut;
mod flags;
mod image;
mod mixing;
mod neighbours;
mod planes;
mod runs;
mod short_time;
mod table;
mod tiles;
mod trend;
mod units;

pub(crate) use band::{Resampling, from_origin, taper};
pub(crate) use cosine::{cosine_line, cosine_rows, frequency, radius, separable};
pub(crate) use cut::Cut;
pub(crate) use flags::Flags;
pub use image::Image;
pub(crate) use image::{Group, Layout, Meaning, count};
pub(crate) use mixing::{Mixing, as_opponents, opponents};
pub(crate) use neighbours::{Neighbourhood, median, quantile};
pub(crate) use planes::{
    Crop, NO_BOUNDS, Planes, Selection, joined, point, rank, sample_positions, size,
};
pub use planes::{Shape, Stack};
pub(crate) use runs::{runs, widened};
pub(crate) use short_time::ShortTime;
pub(crate) use table::{Table, mean, smoothed, variation};
pub use tiles::Tiling;
pub(crate) use tiles::{Region, Tile};
pub(crate) use trend::without_trend;
pub(crate) use units::Units;
