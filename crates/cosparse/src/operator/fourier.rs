//! Samples of the orthonormal Fourier transform, as in MRI and interferometry.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use super::interface::built_in;
use super::kernel::fft::{GridFft, as_complex};
use super::kernel::grid::{self, checked_size, for_each_share};
use super::kernel::real_fft::RealGridFft;
use super::kernel::{Direction, Scratch, made_once};
use super::mask::kept_positions;
use super::{Eigenbasis, Operator, Spectrum};
use crate::error::ensure;
use crate::linalg::vector::{cast, ensure_finite};
use crate::{Result, Scalar, c64};

/// Some samples of a complex signal's orthonormal Fourier transform over every axis.
///
/// ```
/// use cosparse::{Operator, c64, operator::Fourier};
///
/// let a = Fourier::new(&[4], &[true, false, true, false], false)?;
/// let mut y = [c64::default(); 2];
/// a.apply(&[c64::new(1.0, 0.0); 4], &mut y)?;
/// assert_eq!(y, [c64::new(2.0, 0.0), c64::new(0.0, 0.0)]);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Fourier<T: Scalar> {
    shape: Vec<usize>,
    output: Vec<usize>,
    /// Where each sample lies in the transform, whose zero frequency comes first.
    positions: Vec<u32>,
    /// Each sample's normalisation, times the phase that centres the signal.
    factors: Vec<T>,
    /// The samples, by rising position.
    order: Vec<u32>,
    /// Whether the samples are the whole transform as it stands, which needs no picking.
    is_whole: bool,
    coils: Option<Vec<T>>,
    fft: GridFft<T::Part>,
    real_fft: OnceLock<Option<RealGridFft<T::Part>>>,
    scratch: Scratch<T>,
}

impl<T: Scalar> Fourier<T> {
    /// The samples where `keep` is true, in row-major order. `T` must be complex.
    ///
    /// With `centered`, entry `n / 2` of each axis is both the signal's origin and the zero
    /// frequency: the transform is `fftshift ∘ fft ∘ ifftshift`.
    pub fn new(shape: &[usize], keep: &[bool], centered: bool) -> Result<Self> {
        ensure!(
            T::IS_COMPLEX,
            "the Fourier operator needs a complex scalar type"
        );
        let mut positions = kept_positions(shape, keep)?;
        let scale = (keep.len() as f64).sqrt().recip();
        let mut factors = vec![T::of(scale); positions.len()];
        if centered {
            for (position, factor) in positions.iter_mut().zip(&mut factors) {
                let turns;
                (*position, turns) = uncentre(*position, shape);
                *factor = c64::from_polar(scale, TAU * turns).cast();
            }
        }
        let mut order: Vec<u32> = (0..positions.len() as u32).collect();
        order.sort_by_key(|&sample| positions[sample as usize]);
        Ok(Self {
            order,
            shape: shape.to_vec(),
            output: vec![positions.len()],
            positions,
            factors,
            is_whole: !centered && !keep.contains(&false),
            coils: None,
            fft: GridFft::new(shape)?,
            real_fft: OnceLock::new(),
            scratch: Scratch::default(),
        })
    }

    /// Measures the signal times each of these sensitivity maps, which lie one after another.
    ///
    /// The output has the shape (coils, samples).
    pub fn with_coils(mut self, coils: Vec<T>) -> Result<Self> {
        let (len, size) = (coils.len(), self.cols());
        ensure!(
            len > 0 && len.is_multiple_of(size),
            "coils has {len} entries, which are not whole maps of shape {:?}",
            self.shape
        );
        ensure_finite("coils", &coils, &[&[len / size], &self.shape[..]].concat())?;
        self.output = vec![len / size, self.positions.len()];
        checked_size("the output", &self.output)?;
        (self.coils, self.is_whole) = (Some(coils), false);
        Ok(self)
    }

    fn whole(&self, x: &[T], out: &mut [T], direction: Direction) -> Result<()> {
        let scale = self.factors[0].real();
        for_each_share(out, 2, &|start, share| {
            share
                .iter_mut()
                .zip(&x[start..])
                .for_each(|(out, x)| *out = x.scaled(scale));
        });
        self.fft.transform(as_complex(out), direction);
        Ok(())
    }

    /// Transforms `signal` in place, and picks the samples.
    fn sample(&self, signal: &mut [T], samples: &mut [T]) {
        self.fft.transform(as_complex(signal), Direction::Forward);
        self.pick(signal, samples);
    }

    fn pick(&self, spectrum: &[T], samples: &mut [T]) {
        for_each_share(samples, 8, &|start, share| {
            let places = self.positions[start..].iter().zip(&self.factors[start..]);
            for (sample, (&position, &factor)) in share.iter_mut().zip(places) {
                *sample = spectrum[position as usize] * factor;
            }
        });
    }

    fn zero_fill(&self, samples: &[T], signal: &mut [T]) {
        for_each_share(signal, 4, &|start, share| {
            let position = |sample: u32| self.positions[sample as usize] as usize;
            let rank = |end| self.order.partition_point(|&sample| position(sample) < end);
            share.fill(T::zero());
            for &sample in &self.order[rank(start)..rank(start + share.len())] {
                let factor = self.factors[sample as usize].conjugate();
                share[position(sample) - start] = samples[sample as usize] * factor;
            }
        });
        self.fft.transform(as_complex(signal), Direction::Adjoint);
    }
}

/// The plain position of a centred frequency, and the turns of phase that move the origin.
fn uncentre(centred: u32, shape: &[usize]) -> (u32, f64) {
    let (mut rest, mut position, mut stride, mut turns) = (centred as usize, 0, 1, 0.0);
    for &n in shape.iter().rev() {
        let frequency = (rest % n + n - n / 2) % n;
        turns += (frequency as u64 * (n / 2) as u64 % n as u64) as f64 / n as f64;
        position += frequency * stride;
        (rest, stride) = (rest / n, stride * n);
    }
    (position as u32, turns.fract())
}

impl<T: Scalar> Operator<T> for Fourier<T> {
    built_in!(shape => output);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        if self.is_whole {
            return self.whole(x, out, Direction::Forward);
        }
        let signal = &mut *self.scratch.take(x.len());
        let Some(coils) = &self.coils else {
            grid::copy_all(x, signal);
            self.sample(signal, out);
            return Ok(());
        };
        for (coil, samples) in coils
            .chunks(x.len())
            .zip(out.chunks_mut(self.positions.len()))
        {
            for_each_share(signal, 4, &|start, share| {
                for ((seen, &x), &gain) in share.iter_mut().zip(&x[start..]).zip(&coil[start..]) {
                    *seen = x * gain;
                }
            });
            self.sample(signal, samples);
        }
        Ok(())
    }

    fn apply_to_real(&self, x: &[T::Real], out: &mut [T]) -> Result<()> {
        let is_plain = self.coils.is_none();
        let plan = || is_plain.then(|| RealGridFft::new(&self.shape).ok())?;
        let Some(fft) = made_once(&self.real_fft, plan) else {
            return self.apply(&cast(x), out);
        };
        if self.is_whole {
            fft.transform(x, self.factors[0].real(), as_complex(out));
        } else {
            let spectrum = &mut *self.scratch.take(x.len());
            fft.transform(x, T::Part::of(1.0), as_complex(spectrum));
            self.pick(spectrum, out);
        }
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        if self.is_whole {
            return self.whole(y, out, Direction::Adjoint);
        }
        let Some(coils) = &self.coils else {
            self.zero_fill(y, out);
            return Ok(());
        };
        let signal = &mut *self.scratch.take(out.len());
        out.fill(T::zero());
        for (coil, samples) in coils.chunks(out.len()).zip(y.chunks(self.positions.len())) {
            self.zero_fill(samples, signal);
            for_each_share(out, 4, &|start, share| {
                for ((x, &seen), gain) in share.iter_mut().zip(&signal[start..]).zip(&coil[start..])
                {
                    *x += seen * gain.conjugate();
                }
            });
        }
        Ok(())
    }

    fn has_orthonormal_rows(&self) -> bool {
        self.coils.is_none()
    }

    fn has_orthonormal_columns(&self) -> bool {
        self.coils.is_none() && self.positions.len() == self.cols()
    }

    fn norm_bound(&self) -> Option<f64> {
        let Some(coils) = &self.coils else {
            return Some(1.0);
        };
        let size = self.cols();
        let power = |i: usize| {
            coils
                .chunks(size)
                .map(|coil| coil[i].cast::<c64>().norm_sqr())
                .sum()
        };
        Some((0..size).map(power).fold(0.0, f64::max).sqrt())
    }

    fn gram_spectrum(&self, basis: Eigenbasis) -> Option<Spectrum> {
        let diagonal = basis == Eigenbasis::Fourier || self.has_orthonormal_columns();
        (diagonal && self.coils.is_none()).then(|| {
            let mut values = vec![0.0; self.cols()];
            self.positions
                .iter()
                .for_each(|&i| values[i as usize] = 1.0);
            Spectrum {
                values,
                exact: true,
            }
        })
    }
}
