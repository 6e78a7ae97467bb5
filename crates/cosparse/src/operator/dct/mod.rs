//! The orthonormal discrete cosine transform of type II, by an FFT of the same length.
//!
//! Source: Makhoul, "A fast cosine transform in one and two dimensions", 1980.

mod lines;

use super::Operator;
use super::interface::built_in;
use super::kernel::copy::{deinterleave, interleave};
use super::kernel::fft::as_complex;
use super::kernel::grid::{self, checked_size};
use super::kernel::lines::Axis;
use super::kernel::{Direction, Scratch};
use crate::linalg::vector::parts_mut;
use crate::{Real, Result, Scalar};
use lines::{ComplexLines, RealLine};
use num_complex::Complex;

/// About this many of the lowest frequencies make band 0.
const COARSEST_BAND: usize = 8;

/// The orthonormal cosine transform (type II) over every axis.
///
/// Its [`bands`](Operator::bands) are half-octaves of the radial frequency.
///
/// ```
/// use cosparse::{Operator, operator::Dct};
///
/// let mut coefficients = [0.0_f64; 4];
/// Dct::new(&[2, 2])?.apply(&[1.0; 4], &mut coefficients)?;
/// assert!((coefficients[0] - 2.0).abs() < 1e-15 && coefficients[3].abs() < 1e-15);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Dct<T: Scalar> {
    shape: Vec<usize>,
    passes: Vec<Pass<T::Part>>,
    real_scratch: Scratch<T::Part>,
    complex_scratch: Scratch<Complex<T::Part>>,
}

/// The transform along one axis. Two real lines cost no more than one, as a complex line's parts.
enum Pass<R> {
    /// The signal is one real line.
    Single(Axis, RealLine<R>),
    /// The lines are complex, or real ones that lie side by side in pairs.
    Complex(Axis, ComplexLines<R>),
    /// The lines are real, and have to be paired first.
    Paired(Axis, ComplexLines<R>),
}

impl<T: Scalar> Dct<T> {
    /// The transform of signals of this shape.
    pub fn new(shape: &[usize]) -> Result<Self> {
        let size = checked_size("the signal", shape)?;
        let pass = |axis @ Axis { len, stride }| {
            Ok(if T::IS_COMPLEX {
                Pass::Complex(axis, ComplexLines::new(len)?)
            } else if len == size {
                Pass::Single(axis, RealLine::new(len)?)
            } else if stride.is_multiple_of(2) {
                Pass::Complex(
                    Axis {
                        len,
                        stride: stride / 2,
                    },
                    ComplexLines::new(len)?,
                )
            } else {
                Pass::Paired(axis, ComplexLines::new(len)?)
            })
        };
        Ok(Self {
            shape: shape.to_vec(),
            passes: Axis::all(shape).map(pass).collect::<Result<_>>()?,
            real_scratch: Scratch::default(),
            complex_scratch: Scratch::default(),
        })
    }

    /// The transform along the last axis only.
    pub(crate) fn of_lines(shape: &[usize]) -> Result<Self> {
        let mut dct = Self::new(shape)?;
        dct.passes.truncate(usize::from(shape[shape.len() - 1] > 1));
        Ok(dct)
    }

    fn transform(&self, x: &[T], out: &mut [T], direction: Direction) -> Result<()> {
        grid::copy_all(x, out);
        for pass in &self.passes {
            pass.run(
                parts_mut(out),
                &self.real_scratch,
                &self.complex_scratch,
                direction,
            );
        }
        Ok(())
    }
}

impl<R: Real> Pass<R> {
    fn run(
        &self,
        data: &mut [R],
        reals: &Scratch<R>,
        complexes: &Scratch<Complex<R>>,
        direction: Direction,
    ) {
        match self {
            Self::Single(axis, dct) => axis.transform(data, reals, dct.room(), &|line, room| {
                dct.transform(line, room, direction);
            }),
            Self::Complex(axis, dct) => {
                axis.transform(as_complex(data), complexes, dct.room(), &|lines, room| {
                    for line in lines.chunks_exact_mut(axis.len) {
                        dct.transform(line, room, direction);
                    }
                });
            }
            Self::Paired(axis, dct) => {
                let len = axis.len;
                axis.transform(data, reals, 2 * (len + dct.room()), &|lines, room| {
                    let (pair, room) = room[..2 * (len + dct.room())].split_at_mut(2 * len);
                    for two in lines.chunks_mut(2 * len) {
                        // A line left over is paired with itself.
                        interleave(&two[..len], &two[two.len() - len..], pair);
                        dct.transform(as_complex(pair), as_complex(room), direction);
                        if two.len() == len {
                            two.iter_mut()
                                .zip(pair.iter().step_by(2))
                                .for_each(|(to, &from)| *to = from);
                        } else {
                            deinterleave(pair, two);
                        }
                    }
                });
            }
        }
    }
}

impl<T: Scalar> Operator<T> for Dct<T> {
    built_in!(unitary shape);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.transform(x, out, Direction::Forward)
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.transform(y, out, Direction::Adjoint)
    }

    fn bands(&self) -> Option<Vec<u32>> {
        Some(half_octaves(&self.shape))
    }
}

fn half_octaves(shape: &[usize]) -> Vec<u32> {
    let longest = shape.iter().fold(1, |longest, &n| n.max(longest)) as f64;
    let squares = grid::outer_sum(shape, |axis, k| {
        (k as f64 * longest / shape[axis] as f64).powi(2)
    });
    let rings = squares.iter().map(|square| square.max(1.0).log2() as usize);
    let mut counts = [0; usize::BITS as usize + 8];
    rings.clone().for_each(|ring| counts[ring] += 1);
    // A ring too small for statistics of its own shares a band with the next.
    let (mut band, mut held, mut left) = (0, 0, squares.len());
    let labels = counts.map(|count| {
        if held >= COARSEST_BAND && left >= COARSEST_BAND {
            (band, held) = (band + 1, 0);
        }
        (held, left) = (held + count, left - count);
        band
    });
    rings.map(|ring| labels[ring]).collect()
}
