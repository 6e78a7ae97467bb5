//! A dense matrix's products with several vectors, which lie one after the other.

use crate::Scalar;
use crate::linalg::vector::{add_scaled, converted, viewed_as};
use crate::linalg::{Mat, MatMut, MatRef, matrix};
use crate::runtime::parallel;

/// The entries in a band of rows, which stays in the cache between two products.
const BAND: usize = 1 << 14;
/// So many vectors fit in a few registers.
const FEW: usize = 16;

/// `Aᴴ` of each vector.
pub(super) fn correlate<T: Scalar>(a: MatRef<'_, T>, vectors: &[T]) -> Vec<T> {
    let ((rows, cols), count) = (a.shape(), vectors.len() / a.nrows());
    let mut out = vec![T::zero(); cols * count];
    match count {
        1 => matrix::adjoint(a, vectors, &mut out),
        // With the few vectors side by side in the registers, the matrix streams past them.
        2..=FEW => {
            let across = Mat::from_fn(count, rows, |k, i| vectors[k * rows + i].conjugate());
            let mut products = Mat::<T>::zeros(count, cols);
            matrix::multiply(products.as_mut(), across.as_ref(), a);
            MatMut::from_row_major_slice_mut(&mut out, count, cols).copy_from(products.conjugate());
        }
        _ => matrix::multiply(
            MatMut::from_column_major_slice_mut(&mut out, cols, count),
            a.adjoint(),
            MatRef::from_column_major_slice(vectors, rows, count),
        ),
    }
    out
}

/// Takes `factor A x` from a residual for each of the signals `x`, and returns `Aᴴ` of each.
///
/// One signal takes only one reading of a row-major matrix.
pub(super) fn subtract_and_correlate<T: Scalar>(
    a: MatRef<'_, T>,
    signals: &[T],
    factor: f64,
    residuals: &mut [T::Wide],
) -> Vec<T::Wide> {
    let (rows, cols) = a.shape();
    if signals.len() > cols || matrix::is_column_major(a) {
        return in_two_products(a, signals, factor, residuals);
    }
    let (height, share) = (
        (BAND / cols).max(1).next_multiple_of(4),
        rows.div_ceil(parallel::partial_sums(2 * rows * cols, cols)),
    );
    let mut sums = vec![T::Wide::default(); cols * rows.div_ceil(share)];
    let parts = residuals.chunks_mut(share).zip(sums.chunks_mut(cols));
    parallel::for_each(
        2 * rows * cols,
        parts.enumerate(),
        |(part, (residual, sum))| {
            for (index, residual) in residual.chunks_mut(height).enumerate() {
                let band = a.subrows(part * share + index * height, residual.len());
                add_scaled(
                    sum,
                    Scalar::of(1.0),
                    &in_two_products(band, signals, factor, residual),
                );
            }
        },
    );
    let (total, others) = sums.split_at_mut(cols);
    others
        .chunks(cols)
        .for_each(|sum| add_scaled(total, Scalar::of(1.0), sum));
    sums.truncate(cols);
    sums
}

fn in_two_products<T: Scalar>(
    a: MatRef<'_, T>,
    signals: &[T],
    factor: f64,
    residuals: &mut [T::Wide],
) -> Vec<T::Wide> {
    let ((rows, cols), count) = (a.shape(), signals.len() / a.ncols());
    let mut images = vec![T::zero(); residuals.len()];
    match count {
        1 => matrix::apply(a, signals, &mut images),
        _ => matrix::multiply(
            MatMut::from_column_major_slice_mut(&mut images, rows, count),
            a,
            MatRef::from_column_major_slice(signals, cols, count),
        ),
    }
    add_scaled(residuals, Scalar::of(-factor), &converted(images));
    converted(correlate(a, &viewed_as(residuals)))
}
