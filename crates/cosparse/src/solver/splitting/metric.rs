//! A change of variables `x = T ξ` that makes `Ω T` as nearly orthonormal as is cheap.
//!
//! In `ξ`, the primal-dual method is the alternating direction method of multipliers, whose speed
//! does not depend on how ill-conditioned `Ω` is. Always `|Ω T| ≤ 1`.

use crate::linalg::{Mat, blend, factor, matrix};
use crate::operator::kernel::fft::{GridFft, as_complex};
use crate::operator::kernel::grid::for_each_share;
use crate::operator::kernel::{Direction, Scratch};
use crate::operator::{Dct, Eigenbasis};
use crate::{Operator, Result, Scalar};

/// The map `T`.
pub enum Metric<T: Scalar> {
    /// A multiple of the identity.
    Scalar(f64),
    /// `Wᴴ diag(gains)`.
    Spectral(EigenTransform<T>, Vec<T::Part>),
    /// `L⁻ᴴ` and `L`, where `L Lᴴ` is about `Ωᴴ Ω`.
    Triangular(Mat<T>, Mat<T>),
}

/// What is added to `Ωᴴ Ω`, relative to its norm, so that `T` stays well inside the precision.
fn ridge<T: Scalar>() -> f64 {
    T::PRECISION.powf(0.4)
}

impl<T: Scalar> Metric<T> {
    /// The gains of [`Metric::Spectral`], where `Ωᴴ Ω ≤ Wᴴ diag(spectrum) W`.
    pub fn spectral_gains(spectrum: &[f64], omega_norm: f64) -> Vec<T::Part> {
        let least = ridge::<T>() * omega_norm.powi(2);
        let gain = |value: &f64| T::Part::of((value + least).sqrt().recip());
        spectrum.iter().map(gain).collect()
    }

    /// The metric of `Ωᴴ Ω` itself, given `gram = Ωᴴ Ω / omega_norm²`.
    pub fn exact(mut gram: Mat<T::Wide>, omega_norm: f64) -> Self {
        let n = gram.nrows();
        (0..n).for_each(|i| gram[(i, i)] += T::Wide::of(ridge::<T>()));
        if !factor::cholesky(gram.as_mut()) {
            return Self::Scalar(omega_norm.recip());
        }
        let mut inverse = Mat::identity(n, n);
        factor::solve_lower_adjoint(gram.as_ref(), inverse.as_mut());
        let narrow = |entry: T::Wide, factor: f64| entry.scaled(factor).cast();
        Self::Triangular(
            Mat::from_fn(n, n, |i, j| narrow(inverse[(i, j)], omega_norm.recip())),
            Mat::from_fn(n, n, |i, j| {
                narrow(gram[(i, j)], if i < j { 0.0 } else { omega_norm })
            }),
        )
    }

    /// `x = T ξ`.
    pub fn to_signal(&self, xi: &[T], x: &mut [T]) -> Result<()> {
        match self {
            Self::Scalar(factor) => blend(x, 0.0, [(*factor, xi)]),
            Self::Spectral(basis, gains) => {
                let scaled = &mut *basis.scratch.take(xi.len());
                for_each_share(scaled, 3, &|start, share| {
                    for (out, (xi, &gain)) in share
                        .iter_mut()
                        .zip(xi[start..].iter().zip(&gains[start..]))
                    {
                        *out = xi.scaled(gain);
                    }
                });
                basis.transform(scaled, x, Direction::Adjoint)?;
            }
            Self::Triangular(map, _) => matrix::apply(map.as_ref(), xi, x),
        }
        Ok(())
    }

    /// `out = Tᴴ x`.
    pub fn pull_back(&self, x: &[T], out: &mut [T]) -> Result<()> {
        match self {
            Self::Scalar(factor) => blend(out, 0.0, [(*factor, x)]),
            Self::Spectral(basis, gains) => {
                basis.transform(x, out, Direction::Forward)?;
                for_each_share(out, 3, &|start, share| {
                    share
                        .iter_mut()
                        .zip(&gains[start..])
                        .for_each(|(out, &gain)| *out = out.scaled(gain));
                });
            }
            Self::Triangular(map, _) => matrix::adjoint(map.as_ref(), x, out),
        }
        Ok(())
    }

    /// `T⁻¹ x`.
    pub fn coordinates(&self, x: &[T]) -> Result<Vec<T>> {
        let mut xi = vec![T::zero(); x.len()];
        match self {
            Self::Scalar(factor) => blend(&mut xi, 0.0, [(factor.recip(), x)]),
            Self::Spectral(basis, gains) => {
                basis.transform(x, &mut xi, Direction::Forward)?;
                xi.iter_mut()
                    .zip(gains)
                    .for_each(|(xi, &gain)| *xi = xi.scaled(T::Part::of(1.0) / gain));
            }
            Self::Triangular(_, lower) => matrix::adjoint(lower.as_ref(), x, &mut xi),
        }
        Ok(xi)
    }
}

/// The transform of [`Eigenbasis`], on real signals too.
pub struct EigenTransform<T: Scalar> {
    kind: Kind<T>,
    scratch: Scratch<T>,
}

enum Kind<T: Scalar> {
    Cosine(Dct<T>),
    Fourier(GridFft<T::Part>, Scratch<T::Part>),
}

impl<T: Scalar> EigenTransform<T> {
    pub fn new(basis: Eigenbasis, shape: &[usize]) -> Result<Self> {
        let kind = match basis {
            Eigenbasis::Cosine => Kind::Cosine(Dct::new(shape)?),
            Eigenbasis::Fourier => Kind::Fourier(GridFft::new(shape)?, Scratch::default()),
        };
        Ok(Self {
            kind,
            scratch: Scratch::default(),
        })
    }

    pub fn transform(&self, x: &[T], out: &mut [T], direction: Direction) -> Result<()> {
        let (fft, scratch) = match (&self.kind, direction) {
            (Kind::Cosine(dct), Direction::Forward) => return dct.apply(x, out),
            (Kind::Cosine(dct), Direction::Adjoint) => return dct.adjoint(x, out),
            (Kind::Fourier(fft, scratch), _) => (fft, scratch),
        };
        let scale = (x.len() as f64).sqrt().recip();
        if T::IS_COMPLEX {
            blend(out, 0.0, [(scale, x)]);
            fft.transform(as_complex(out), direction);
            return Ok(());
        }
        // A real operator's spectrum is even, so Hartley's real transform diagonalises it too.
        let room = &mut *scratch.take(2 * x.len());
        let spectrum = as_complex(room);
        spectrum
            .iter_mut()
            .zip(x)
            .for_each(|(z, x)| *z = x.real().into());
        fft.transform(spectrum, Direction::Forward);
        let scale = T::Part::of(scale);
        out.iter_mut()
            .zip(spectrum)
            .for_each(|(out, z)| *out = T::from_real((z.re - z.im) * scale));
        Ok(())
    }
}
