//! The orthogonal filters, by name.

use crate::{Error, Result};

/// A name and its low-pass taps on each line, as `scripts/wavelet_filters.py` computes them.
const TABLE: &str = include_str!("filters.txt");

/// The names that [`taps`] knows, for messages.
pub const NAMES: &str = "haar, db1 to db38, sym2 to sym20";

/// The most taps in one sum.
pub const MOST_TAPS: usize = 78;

/// The low-pass and the high-pass filter, tap by tap.
pub fn taps(name: &str) -> Result<Vec<[f64; 2]>> {
    let wanted = if name == "haar" { "db1" } else { name };
    let mut lines = TABLE.lines().filter_map(|line| line.split_once(' '));
    let Some((_, numbers)) = lines.find(|&(name, _)| name == wanted) else {
        return Err(Error::Invalid(format!(
            "unknown wavelet {name:?}: choose from {NAMES}"
        )));
    };
    let low: Vec<f64> = numbers.split(' ').flat_map(str::parse).collect();
    let high = low.iter().rev().zip([1.0, -1.0].iter().cycle());
    Ok(low
        .iter()
        .zip(high)
        .map(|(&low, (tap, sign))| [low, tap * sign])
        .collect())
}
