//! How much of a few random signals each measurement sees.

use crate::linalg::vector::cast;
use crate::linalg::{Mat, MatRef, matrix};
use crate::runtime::parallel;
use crate::{Operator, Result, Scalar};

/// The rows of a stored matrix that are multiplied at once.
const CHUNK: usize = 1024;

/// For each row of `a`, the sum over the columns `d` of `draws` of `|factor (a d + offset)|²`.
pub fn image_energies<T: Scalar>(
    a: &dyn Operator<T>,
    draws: MatRef<'_, T::Wide>,
    offsets: &[T::Wide],
    factor: f64,
) -> Result<Vec<f64>> {
    let (m, n) = (a.rows(), a.cols());
    let Some(stored) = a.matrix() else {
        let mut sums = vec![0.0; m];
        for (k, &offset) in offsets.iter().enumerate() {
            let draw = cast(matrix::column(draws, k));
            let terms = sums.iter_mut().zip(a.image(&draw)?.into_owned());
            terms.for_each(|(sum, x)| {
                *sum += (x.cast::<T::Wide>() + offset).scaled(factor).modulus_sq()
            });
        }
        return Ok(sums);
    };
    let of_chunk = |chunk: usize| {
        let (start, count) = (chunk * CHUNK, CHUNK.min(m - chunk * CHUNK));
        let rows = Mat::<T::Wide>::from_fn(count, n, |i, j| stored[(start + i, j)].cast());
        let mut images = Mat::from_fn(count, offsets.len(), |_, k| offsets[k]);
        matrix::add_product(images.as_mut(), T::Wide::of(1.0), rows.as_ref(), draws);
        let mut sums = vec![0.0; count];
        for k in 0..offsets.len() {
            let terms = sums.iter_mut().zip(matrix::column(images.as_ref(), k));
            terms.for_each(|(sum, x)| *sum += x.scaled(factor).modulus_sq());
        }
        sums
    };
    Ok(parallel::map(m * n * offsets.len() / 16, m.div_ceil(CHUNK), of_chunk).concat())
}
