//! Convolution with a kernel: extend the signal past its edges, filter it, and crop.

use num_complex::Complex;

use super::interface::built_in;
use super::kernel::copy::copy;
use super::kernel::fft::{GridFft, as_complex, fast_length};
use super::kernel::filter::filter;
use super::kernel::grid::{self, checked_size, for_each_share, read_corner, write_corner};
use super::kernel::lines::Axis;
use super::kernel::{Direction, Scratch, reals_in};
use super::{Dct, Eigenbasis, Operator, Spectrum};
use crate::error::ensure;
use crate::linalg::vector::{cast, ensure_finite, parts, parts_mut};
use crate::{Result, Scalar, c64};

/// Past this many taps on real data, or half as many on complex data, the FFT is faster.
const MOST_DIRECT_TAPS: usize = 256;

/// How a signal goes on past its edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    /// Mirrored, with the edge repeated: `b a | a b c d | d c`.
    Reflect,
    /// Periodic: `c d | a b c d | a b`.
    Wrap,
}

/// Convolution with a kernel whose origin is entry `n / 2` of each axis. It keeps the shape.
///
/// ```
/// use cosparse::Operator;
/// use cosparse::operator::{Boundary, Convolution};
///
/// let blur = Convolution::new(&[4], &[0.25, 0.5, 0.25], &[3], Boundary::Reflect)?;
/// let mut y = [0.0; 4];
/// blur.apply(&[4.0, 0.0, 0.0, 8.0], &mut y)?;
/// assert_eq!(y, [3.0, 1.0, 2.0, 6.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Convolution<T: Scalar> {
    shape: Vec<usize>,
    /// For each axis, the entry of the signal that each entry of the extended one repeats.
    sources: Vec<Vec<usize>>,
    /// The shape of the extended signal, and of any padding that the FFT wants.
    padded: Vec<usize>,
    method: Method<T>,
    /// The basis in which the operator is diagonal.
    basis: Option<Eigenbasis>,
    absolute_sum: f64,
    scratch: Scratch<T>,
}

enum Method<T: Scalar> {
    /// Real taps, and where each reads in the two directions, counted in reals.
    Direct(Vec<[T::Part; 1]>, [Vec<usize>; 2]),
    /// The filter's gain at each frequency, and room for a complex signal.
    Spectral(GridFft<T::Part>, Vec<Complex<T::Part>>, Scratch<T::Part>),
}

impl<T: Scalar> Convolution<T> {
    /// Convolution of signals of `shape` with a row-major kernel that has as many axes.
    pub fn new(
        shape: &[usize],
        kernel: &[T],
        kernel_shape: &[usize],
        boundary: Boundary,
    ) -> Result<Self> {
        checked_size("the signal", shape)?;
        ensure!(
            checked_size("kernel", kernel_shape)? == kernel.len(),
            "a kernel of shape {kernel_shape:?} cannot have {} entries",
            kernel.len()
        );
        ensure!(
            kernel_shape.len() == shape.len(),
            "kernel has shape {kernel_shape:?}, but needs as many axes as the signal's {shape:?}"
        );
        ensure_finite("kernel", kernel, kernel_shape)?;
        let is_real = kernel.iter().all(|tap| tap.imag().real_f64() == 0.0);
        let tap_count = kernel.iter().filter(|&&tap| tap != T::zero()).count();
        let direct = is_real && tap_count * reals_in::<T>() <= MOST_DIRECT_TAPS;
        let axes = shape.iter().zip(kernel_shape);
        let lengths = axes.clone().map(|(n, k)| n + k - 1);
        let padded: Vec<_> = lengths
            .map(|len| if direct { len } else { fast_length(len) })
            .collect();
        let size = checked_size("the extended signal", &padded)?;
        // Reversed, the kernel is a correlation that reads ahead of each output.
        let reversed = kernel
            .iter()
            .rev()
            .enumerate()
            .filter(|&(_, &tap)| tap != T::zero());
        let taps = reversed.map(|(i, &tap)| (grid::offset(i, kernel_shape, &padded), tap));
        let method = if direct {
            Method::direct(taps.collect())
        } else {
            Method::spectral(taps.collect(), &padded, size)?
        };
        let basis = match boundary {
            Boundary::Wrap => Some(Eigenbasis::Fourier),
            Boundary::Reflect => is_mirrored(kernel, kernel_shape).then_some(Eigenbasis::Cosine),
        };
        Ok(Self {
            shape: shape.to_vec(),
            sources: axes.map(|(&n, &k)| boundary.sources(n, k)).collect(),
            padded,
            method,
            basis,
            absolute_sum: kernel.iter().map(|tap| tap.cast::<c64>().norm()).sum(),
            scratch: Scratch::default(),
        })
    }

    /// Calls `work(signal, extended)` with the start of each extended line and of its source.
    fn for_each_line(
        &self,
        axis: usize,
        starts: (usize, usize),
        work: &mut dyn FnMut(usize, usize),
    ) {
        let (signal, extended) = (starts.0 * self.shape[axis], starts.1 * self.padded[axis]);
        if axis + 1 == self.shape.len() {
            return work(signal, extended);
        }
        for (i, &source) in self.sources[axis].iter().enumerate() {
            self.for_each_line(axis + 1, (signal + source, extended + i), work);
        }
    }

    /// A line's length, where it starts in an extended line, and the (place, source) of the rest.
    fn line_layout(&self) -> (usize, usize, impl Iterator<Item = (usize, usize)> + Clone) {
        let last = self.shape.len() - 1;
        let (len, sources) = (self.shape[last], &self.sources[last]);
        let before = (sources.len() - len) / 2;
        let margins = (0..before).chain(before + len..sources.len());
        (len, before, margins.map(|i| (i, sources[i])))
    }

    /// The gain of each wave: the transform of the response to the sum of them all.
    fn gains(&self, basis: Eigenbasis) -> Result<Vec<f64>> {
        let size = self.cols();
        let (mut probe, mut response) = (vec![T::zero(); size], vec![T::zero(); size]);
        let gains: Vec<c64> = match basis {
            Eigenbasis::Fourier => {
                probe[0] = T::one();
                self.apply(&probe, &mut response)?;
                let mut gains = cast(&response);
                GridFft::<f64>::new(&self.shape)?
                    .transform(as_complex(&mut gains), Direction::Forward);
                gains
            }
            Eigenbasis::Cosine => {
                let dct = Dct::new(&self.shape)?;
                dct.adjoint(&vec![T::one(); size], &mut probe)?;
                self.apply(&probe, &mut response)?;
                dct.apply(&response, &mut probe)?;
                cast(&probe)
            }
        };
        Ok(gains.iter().map(c64::norm_sqr).collect())
    }
}

impl<T: Scalar> Operator<T> for Convolution<T> {
    built_in!(shape => shape);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let (size, reach) = (self.padded.iter().product::<usize>(), self.method.reach());
        let room = &mut *self.scratch.take(2 * size + reach);
        let (extended, filtered) = room.split_at_mut(size + reach);
        if matches!(self.method, Method::Spectral(..)) {
            extended.fill(T::zero());
        }
        let (len, before, margins) = self.line_layout();
        self.for_each_line(0, (0, 0), &mut |from, to| {
            copy(&x[from..][..len], &mut extended[to + before..][..len]);
            margins
                .clone()
                .for_each(|(i, source)| extended[to + i] = x[from + source]);
        });
        self.method.run(extended, filtered, Direction::Forward);
        read_corner(filtered, &self.padded, out, &self.shape);
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        let (size, reach) = (self.padded.iter().product::<usize>(), self.method.reach());
        let room = &mut *self.scratch.take(2 * size + reach);
        let (embedded, filtered) = room.split_at_mut(size + reach);
        embedded.fill(T::zero());
        write_corner(&mut embedded[reach..], &self.padded, y, &self.shape);
        self.method.run(embedded, filtered, Direction::Adjoint);
        out.fill(T::zero());
        let (len, before, margins) = self.line_layout();
        self.for_each_line(0, (0, 0), &mut |to, from| {
            let inside = out[to..][..len].iter_mut().zip(&filtered[from + before..]);
            inside.for_each(|(sum, &value)| *sum += value);
            margins
                .clone()
                .for_each(|(i, source)| out[to + source] += filtered[from + i]);
        });
        Ok(())
    }

    fn norm_bound(&self) -> Option<f64> {
        self.basis.map(|_| self.absolute_sum)
    }

    fn gram_spectrum(&self, basis: Eigenbasis) -> Option<Spectrum> {
        let values = self.gains(self.basis.filter(|&own| own == basis)?).ok()?;
        Some(Spectrum {
            values,
            exact: true,
        })
    }
}

impl<T: Scalar> Method<T> {
    fn direct(taps: Vec<(usize, T)>) -> Self {
        let ahead: Vec<_> = taps.iter().map(|tap| tap.0 * reals_in::<T>()).collect();
        let reach = ahead.last().copied().unwrap_or(0);
        let behind = ahead.iter().map(|offset| reach - offset).collect();
        Self::Direct(
            taps.iter().map(|tap| [tap.1.real()]).collect(),
            [ahead, behind],
        )
    }

    fn spectral(taps: Vec<(usize, T)>, padded: &[usize], size: usize) -> Result<Self> {
        let mut gains = vec![Complex::default(); size];
        for (offset, tap) in taps {
            gains[offset] = Complex::new(tap.real(), tap.imag()).unscale(T::Part::of(size as f64));
        }
        let fft = GridFft::new(padded)?;
        fft.transform(&mut gains, Direction::Adjoint);
        Ok(Self::Spectral(fft, gains, Scratch::default()))
    }

    /// How many entries more than it writes the filter reads.
    fn reach(&self) -> usize {
        match self {
            Self::Direct(_, [ahead, _]) => ahead.last().map_or(0, |last| last / reals_in::<T>()),
            Self::Spectral(..) => 0,
        }
    }

    fn run(&self, source: &[T], out: &mut [T], direction: Direction) {
        match self {
            Self::Direct(taps, offsets) => {
                for_each_share(out, 2 + taps.len() / 2, &|start, share| {
                    filter(
                        [parts_mut(share)],
                        parts(&source[start..]),
                        &offsets[direction as usize],
                        taps,
                    );
                })
            }
            Self::Spectral(fft, gains, scratch) => {
                let room = &mut *scratch.take(2 * out.len());
                let signal = as_complex(room);
                for (z, x) in signal.iter_mut().zip(source) {
                    *z = Complex::new(x.real(), x.imag());
                }
                fft.transform(signal, Direction::Forward);
                for (z, &gain) in signal.iter_mut().zip(gains) {
                    *z *= if direction == Direction::Forward {
                        gain
                    } else {
                        gain.conj()
                    };
                }
                fft.transform(signal, Direction::Adjoint);
                for (y, z) in out.iter_mut().zip(signal) {
                    *y = T::from_parts(z.re, z.im);
                }
            }
        }
    }
}

impl Boundary {
    /// The entry of a line of `len` that each entry repeats, once it is extended for `taps` taps.
    fn sources(self, len: usize, taps: usize) -> Vec<usize> {
        let period = if self == Self::Wrap { len } else { 2 * len };
        let shift = period - (taps - 1) / 2 % period;
        let phases = (0..len + taps - 1).map(|i| (i + shift) % period);
        phases.map(|phase| phase.min(2 * len - 1 - phase)).collect()
    }
}

/// Whether a kernel is its own mirror image about its origin, along each axis.
fn is_mirrored<T: Scalar>(kernel: &[T], shape: &[usize]) -> bool {
    let size = |tap: T| tap.cast::<c64>().norm();
    let slack = 4.0 * T::PRECISION * kernel.iter().fold(0.0, |most, &tap| size(tap).max(most));
    Axis::all(shape).all(|axis| {
        let mirrored = |(i, &tap): (usize, &T)| {
            let at = i / axis.stride % axis.len;
            size(tap - kernel[i - at * axis.stride + (axis.len - 1 - at) * axis.stride]) <= slack
        };
        axis.len % 2 == 1 && kernel.iter().enumerate().all(mirrored)
    })
}
