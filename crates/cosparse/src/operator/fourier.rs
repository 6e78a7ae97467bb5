//! Samples of the orthonormal Fourier transform, as in MRI and interferometry.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use super::coils::Coils;
use super::interface::built_in;
use super::kernel::fft::{GridFft, as_complex, filter};
use super::kernel::grid::{self, checked_size, for_each_share};
use super::kernel::lines::Axis;
use super::kernel::real_fft::RealGridFft;
use super::kernel::{Direction, Scratch, made_once};
use super::mask::kept_positions;
use super::{Eigenbasis, Operator, Spectrum};
use crate::error::ensure;
use crate::linalg::vector::{cast, scale};
use crate::{Real, Result, Scalar, c32, c64};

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
    coils: Option<Coils<T>>,
    fft: GridFft<T::Part>,
    real_fft: OnceLock<Option<RealGridFft<T::Part>>>,
    projection: OnceLock<Option<Projection<T::Part>>>,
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
            projection: OnceLock::new(),
            scratch: Scratch::default(),
        })
    }

    /// Measures the signal times each of these sensitivity maps, which lie one after another.
    ///
    /// The output has the shape (coils, samples).
    pub fn with_coils(mut self, coils: Vec<T>) -> Result<Self> {
        let coils = Coils::new(coils, 1, &self.shape)?;
        self.output = vec![coils.count(), self.positions.len()];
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

    fn sample(&self, x: &[T], samples: &mut [T]) -> Result<()> {
        let signal = &mut *self.scratch.take(x.len());
        grid::copy_all(x, signal);
        self.fft.transform(as_complex(signal), Direction::Forward);
        self.pick(signal, samples);
        Ok(())
    }

    /// Keeps the sampled frequencies of a signal.
    fn project(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let plan = || Projection::new(&self.shape, &self.positions).ok();
        let projection = made_once(&self.projection, plan).as_ref();
        let Projection { fft, mask } = projection.expect("the whole transform was planned");
        grid::copy_all(x, out);
        fft.transform(as_complex(out), Direction::Forward);
        filter(as_complex(out), mask);
        fft.transform(as_complex(out), Direction::Adjoint);
        Ok(())
    }

    fn pick(&self, spectrum: &[T], samples: &mut [T]) {
        for_each_share(samples, 8, &|start, share| {
            let places = self.positions[start..].iter().zip(&self.factors[start..]);
            for (sample, (&position, &factor)) in share.iter_mut().zip(places) {
                *sample = spectrum[position as usize] * factor;
            }
        });
    }

    fn zero_fill(&self, samples: &[T], signal: &mut [T]) -> Result<()> {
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
        Ok(())
    }
}

/// `Aᴴ A` without coils. Along an axis that is sampled in whole lines, the two transforms cancel.
struct Projection<R: Real> {
    fft: GridFft<R>,
    mask: Vec<R>,
}

impl<R: Real> Projection<R> {
    fn new(shape: &[usize], positions: &[u32]) -> Result<Self> {
        let mut mask = vec![R::of(0.0); shape.iter().product()];
        (positions.iter()).for_each(|&at| mask[at as usize] = R::of(1.0));
        let fft = GridFft::new(shape)?.along(&|Axis { len, stride }| {
            (mask.chunks(len * stride))
                .any(|block| block[stride..] != block[..block.len() - stride])
        });
        scale(&mut mask, (fft.gain() as f64).recip());
        Ok(Self { fft, mask })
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
        match &self.coils {
            Some(coils) => coils.apply(x, out, &|x, out| self.sample(x, out)),
            None => self.sample(x, out),
        }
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
        match &self.coils {
            Some(coils) => coils.adjoint(y, out, &|y, out| self.zero_fill(y, out)),
            None => self.zero_fill(y, out),
        }
    }

    fn normal(&self, x: &[T], out: &mut [T]) -> Result<()> {
        match &self.coils {
            Some(coils) => coils.normal(x, out, &|x, out| self.project(x, out)),
            None => self.project(x, out),
        }
    }

    fn has_orthonormal_rows(&self) -> bool {
        self.coils.is_none()
    }

    fn has_orthonormal_columns(&self) -> bool {
        self.coils.is_none() && self.positions.len() == self.cols()
    }

    fn norm_bound(&self) -> Option<f64> {
        Some(self.coils.as_ref().map_or(1.0, Coils::norm_bound))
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

impl Fourier<c32> {
    /// The centred box of frequencies with these sides, which are no longer than the shape's.
    pub(crate) fn low_band(shape: [usize; 3], band: [usize; 3]) -> Result<Self> {
        let [slabs, rows, columns] = [0, 1, 2].map(|axis| {
            let first = shape[axis] / 2 - band[axis] / 2;
            (0..shape[axis]).map(move |i| (first..first + band[axis]).contains(&i))
        });
        let lines = slabs.flat_map(|slab| rows.clone().map(move |row| slab && row));
        let keep = lines.flat_map(|line| columns.clone().map(move |column| line && column));
        Self::new(&shape, &keep.collect::<Vec<_>>(), true)
    }
}
