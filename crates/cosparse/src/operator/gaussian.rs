//! The random matrix of compressed sensing.

use super::Dense;
use super::kernel::grid::checked_size;
use crate::linalg::random;
use crate::runtime::parallel;
use crate::{Error, Result, Scalar};

/// Entries drawn from one generator, so that threads can share the work.
const STREAM: usize = 1 << 14;

/// A matrix of independent real Gaussian entries with variance `1 / rows`.
///
/// A seed gives the same matrix in every scalar type, up to rounding.
pub fn gaussian<T: Scalar>(rows: usize, cols: usize, seed: u64) -> Result<Dense<Vec<T>>> {
    let size = checked_size("the matrix", &[rows, cols])?;
    let mut entries = Vec::new();
    entries
        .try_reserve_exact(size)
        .map_err(|_| Error::Invalid(format!("a {rows}×{cols} matrix does not fit in memory")))?;
    entries.resize(size, T::zero());
    let deviation = (rows as f64).sqrt().recip();
    let mut generator = random::generator(seed);
    let streams = entries.chunks_mut(STREAM).map(|stream| {
        generator.jump();
        (generator.clone(), stream)
    });
    parallel::for_each(16 * size, streams, |(mut generator, stream)| {
        let draws = random::gaussian::<f64>(&mut generator, stream.len());
        for (entry, draw) in stream.iter_mut().zip(draws) {
            *entry = T::of(deviation * draw);
        }
    });
    Dense::column_major(rows, cols, entries)
}
