//! Positions in row-major arrays, and loops over them.

use super::copy::copy;
use crate::error::ensure;
use crate::runtime::parallel;
use crate::{Result, Scalar};

/// The most entries in a signal, and in an operator's output.
const MOST_ENTRIES: usize = u32::MAX as usize;
/// The most axes of a signal.
const MOST_AXES: usize = 32;
/// Entries in one thread's share of a pass over an array.
pub const SHARE: usize = 1 << 13;

/// The number of entries in an array of this shape, which must be neither empty nor huge.
pub fn checked_size(name: &str, shape: &[usize]) -> Result<usize> {
    ensure!(
        (1..=MOST_AXES).contains(&shape.len()),
        "{name} must have 1 to {MOST_AXES} axes, but has {}",
        shape.len()
    );
    ensure!(
        !shape.contains(&0),
        "{name} is empty: its shape is {shape:?}"
    );
    let size = shape
        .iter()
        .fold(1, |size: usize, &n| size.saturating_mul(n));
    ensure!(
        size <= MOST_ENTRIES,
        "{name} of shape {shape:?} is too large: the limit is {MOST_ENTRIES} entries"
    );
    Ok(size)
}

/// Where entry `index` of an array of shape `corner` lies, when that fills the corner of `shape`.
#[inline]
pub fn offset(mut index: usize, corner: &[usize], shape: &[usize]) -> usize {
    let (mut offset, mut stride) = (0, 1);
    for (&extent, &n) in corner.iter().zip(shape).skip(1).rev() {
        offset += index % extent * stride;
        index /= extent;
        stride *= n;
    }
    offset + index * stride
}

/// Where each line of a corner starts in an array of `shape`, and the lines' length.
fn corner_lines(corner: &[usize], shape: &[usize]) -> (impl Iterator<Item = usize>, usize) {
    let (size, len) = (corner.iter().product(), corner[corner.len() - 1]);
    let starts = (0..size).step_by(len).map(|i| offset(i, corner, shape));
    (starts, len)
}

/// Copies the corner of `whole` to `part`.
pub fn read_corner<T: Scalar>(whole: &[T], shape: &[usize], part: &mut [T], corner: &[usize]) {
    let (starts, len) = corner_lines(corner, shape);
    for (start, line) in starts.zip(part.chunks_exact_mut(len)) {
        copy(&whole[start..start + len], line);
    }
}

/// Copies `part` to the corner of `whole`.
pub fn write_corner<T: Scalar>(whole: &mut [T], shape: &[usize], part: &[T], corner: &[usize]) {
    let (starts, len) = corner_lines(corner, shape);
    for (start, line) in starts.zip(part.chunks_exact(len)) {
        copy(line, &mut whole[start..start + len]);
    }
}

/// `term(0, i₀) + term(1, i₁) + …` at each position of an array.
pub fn outer_sum(shape: &[usize], term: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0];
    for (axis, &n) in shape.iter().enumerate() {
        let terms: Vec<f64> = (0..n).map(|i| term(axis, i)).collect();
        let mut longer = Vec::with_capacity(sums.len() * n);
        for sum in sums {
            longer.extend(terms.iter().map(|term| sum + term));
        }
        sums = longer;
    }
    sums
}

/// Runs `work(start, share)` on pieces of `out`, in parallel. `cost` is for one entry.
pub fn for_each_share<T: Send>(
    out: &mut [T],
    cost: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    let cost = cost.saturating_mul(out.len());
    let shares = out.chunks_mut(SHARE).enumerate();
    parallel::for_each(cost, shares, |(i, share)| work(i * SHARE, share));
}

/// `out = x`, in parallel.
pub fn copy_all<T: Scalar>(x: &[T], out: &mut [T]) {
    assert_eq!(x.len(), out.len());
    for_each_share(out, 2, &|start, share| {
        copy(&x[start..start + share.len()], share);
    });
}
