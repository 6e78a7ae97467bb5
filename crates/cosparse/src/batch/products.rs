//! An operator times many signals, which lie one after the other.

use crate::error::ensure;
use crate::linalg::{MatMut, MatRef, matrix};
use crate::runtime::{check, try_map};
use crate::{Monitor, Operator, Result, Scalar};

/// `out = A x` for each signal in `x`.
pub fn apply<T: Scalar>(
    a: &dyn Operator<T>,
    x: &[T],
    out: &mut [T],
    monitor: &dyn Monitor,
) -> Result<()> {
    let count = count((x.len(), a.cols()), (out.len(), a.rows()))?;
    let Some(entries) = a.matrix().filter(|_| count > 1) else {
        return each(count, x, out, &|x, out| a.apply(x, out), monitor);
    };
    let (x, out) = columns(x, out, count);
    matrix::multiply(out, entries, x);
    Ok(())
}

/// [`apply`] for real signals, which a complex operator may take in half the time.
pub fn apply_to_real<T: Scalar>(
    a: &dyn Operator<T>,
    x: &[T::Real],
    out: &mut [T],
    monitor: &dyn Monitor,
) -> Result<()> {
    let count = count((x.len(), a.cols()), (out.len(), a.rows()))?;
    each(count, x, out, &|x, out| a.apply_to_real(x, out), monitor)
}

/// `out = Aᴴ y` for each set of measurements in `y`.
pub fn adjoint<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    out: &mut [T],
    monitor: &dyn Monitor,
) -> Result<()> {
    let count = count((y.len(), a.rows()), (out.len(), a.cols()))?;
    let Some(entries) = a.matrix().filter(|_| count > 1) else {
        return each(count, y, out, &|y, out| a.adjoint(y, out), monitor);
    };
    let (y, out) = columns(y, out, count);
    matrix::multiply(out, entries.adjoint(), y);
    Ok(())
}

/// The number of signals, from each array's length and the length of one signal in it.
fn count((taken, input): (usize, usize), (given, output): (usize, usize)) -> Result<usize> {
    let count = taken.checked_div(input).unwrap_or(0);
    ensure!(
        count > 0 && taken == count * input && Some(given) == count.checked_mul(output),
        "{taken} and {given} entries are not equally many signals of {input} and {output}"
    );
    Ok(count)
}

fn columns<'a, T>(x: &'a [T], out: &'a mut [T], count: usize) -> (MatRef<'a, T>, MatMut<'a, T>) {
    let given = out.len() / count;
    (
        MatRef::from_column_major_slice(x, x.len() / count, count),
        MatMut::from_column_major_slice_mut(out, given, count),
    )
}

type Product<'a, X, Y> = &'a (dyn Fn(&[X], &mut [Y]) -> Result<()> + Sync);

/// Runs `product` on each of `count` signals, until one fails or the monitor cancels.
fn each<X: Sync, Y: Send>(
    count: usize,
    x: &[X],
    y: &mut [Y],
    product: Product<'_, X, Y>,
    monitor: &dyn Monitor,
) -> Result<()> {
    if count == 1 {
        return product(x, y);
    }
    let cost = 8 * (x.len() + y.len());
    let pairs = x.chunks(x.len() / count).zip(y.chunks_mut(y.len() / count));
    let multiply = |(x, y), inner: &dyn Monitor| check(inner).and_then(|()| product(x, y));
    try_map(cost, pairs, monitor, multiply).map(drop)
}
