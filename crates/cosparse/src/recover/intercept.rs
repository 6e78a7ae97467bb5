//! A fit in which the last unknown is free, as an intercept is.
//!
//! A reflection turns its column into the first axis (Householder, 1958). The other rows then say
//! nothing of it, and their noise is as white as before.

use super::{Settings, fit_coefficients};
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, dot, norm, scale};
use crate::operator::Dense;
use crate::{Operator, Recovery, Result, Scalar};

/// The other columns, in the rows that remain.
struct Reflected<'a, T> {
    a: &'a dyn Operator<T>,
    /// The reflection is `I - v vᴴ`.
    v: Vec<T>,
    shape: [usize; 2],
}

impl<T: Scalar> Reflected<'_, T> {
    fn reflect(&self, values: &mut [T]) {
        add_scaled(values, -dot(&self.v, values), &self.v);
    }

    /// A copy of the entries, if the operator's are stored.
    fn stored(&self) -> Option<Result<impl Operator<T> + use<T>>> {
        let (stored, [m, n]) = (self.a.matrix()?, self.shape);
        let (mut entries, mut column) = (Vec::with_capacity(m * n), Vec::new());
        for j in 0..n {
            column.clear();
            column.extend(stored.col(j).iter().copied());
            self.reflect(&mut column);
            entries.extend(&column[1..]);
        }
        Some(Dense::column_major::<T>(m, n, entries))
    }
}

impl<T: Scalar> Operator<T> for Reflected<'_, T> {
    fn input_shape(&self) -> &[usize] {
        &self.shape[1..]
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape[..1]
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let mut image = self.a.image(&[x, &[T::zero()]].concat())?.into_owned();
        self.reflect(&mut image);
        out.copy_from_slice(&image[1..]);
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        let mut whole = [&[T::zero()], y].concat();
        self.reflect(&mut whole);
        out.copy_from_slice(&self.a.adjoint_image(&whole)?[..self.shape[1]]);
        Ok(())
    }
}

/// Solves under white noise. The report's errors have the last unknown too, but its bars do not.
pub fn fit<T: Scalar>(a: &dyn Operator<T>, y: &[T], settings: &Settings<T>) -> Result<Recovery<T>> {
    let (m, n) = (a.rows(), a.cols() - 1);
    let mut free = a
        .image(&Vec::from_iter((0..=n).map(|j| T::of(f64::from(j == n)))))?
        .into_owned();
    let size = norm(&free);
    scale(&mut free, 1.0 / size);
    // The intercept's column is real and positive, so this sum cannot cancel.
    let mut v = free.clone();
    v[0] += T::one();
    scale(&mut v, (1.0 + free[0].real_f64()).powf(-0.5));
    let (reflected, mut rest) = (
        Reflected {
            a,
            v,
            shape: [m - 1, n],
        },
        y.to_vec(),
    );
    reflected.reflect(&mut rest);
    let mut recovery = match reflected.stored().transpose()? {
        Some(stored) => fit_coefficients(&stored, &rest[1..], None, settings, true)?,
        None => fit_coefficients(&reflected, &rest[1..], None, settings, true)?,
    };
    let shares = a.adjoint_image(&free)?;
    let extend =
        |x: &mut Vec<T>, measured: T| x.push((measured - dot(&shares[..n], x)) * T::of(1.0 / size));
    extend(&mut recovery.x, dot(&free, y));
    let noises = gaussian::<T>(&mut generator(11), recovery.errors.len());
    for (error, noise) in recovery.errors.iter_mut().zip(noises) {
        extend(error, noise * T::of(recovery.noise_std.unwrap_or(0.0)));
    }
    Ok(recovery)
}
