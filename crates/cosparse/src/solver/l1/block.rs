//! Minimises a quadratic plus `threshold |x|₂ + ½ ridge |x|²` over one group's entries.
//!
//! In the eigenvectors of the group's Gram matrix that is one equation in `|x|₂`, which Newton's
//! method solves: Yang and Hastie, "A fast and scalable pathwise-solver for group lasso and elastic
//! net penalized regression via block-coordinate descent", 2024.

use num_traits::Zero;

use super::column::{Column, Padded, combine, correlate};
use crate::Scalar;
use crate::linalg::Mat;
use crate::linalg::factor::hermitian_eigen;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::norm;

/// The eigenvectors of more columns than this cost more than they save.
const MOST_DIAGONALISED: usize = 96;
/// This share of its diagonal covers the rounding errors of a Gram matrix of single precision.
const ROUNDING: f64 = 2e-6;
/// So many steps of the power method find the largest eigenvalue well within a factor of two, which
/// is all that descent needs.
const POWER_STEPS: usize = 12;

/// The quadratic's Hessian, or a bound on it.
pub(super) enum Curvature<W> {
    Uniform(f64),
    /// Eigenvalues and eigenvectors: one set for all tasks, or one for each.
    Spectral(Vec<f64>, Vec<Mat<W>>),
}

/// A group's penalty.
#[derive(Clone, Copy)]
pub(super) struct Shrinkage {
    pub threshold: f64,
    pub ridge: f64,
    pub nonnegative: bool,
}

impl Shrinkage {
    /// The squared length of the part that the sign constraint allows.
    #[inline(always)]
    pub fn energy<W: Scalar<Part = f64>>(self, values: &[W]) -> f64 {
        values.iter().map(|&v| self.allowed(v).modulus_sq()).sum()
    }

    /// The penalty of a group with this squared length.
    #[inline(always)]
    pub fn cost(self, energy: f64) -> f64 {
        self.threshold * energy.sqrt() + 0.5 * self.ridge * energy
    }

    #[inline(always)]
    fn allowed<W: Scalar<Part = f64>>(self, value: W) -> W {
        match self.nonnegative {
            true => W::of(value.real().max(0.0)),
            false => value,
        }
    }
}

impl<W: Scalar<Part = f64>> Curvature<W> {
    /// Of the columns, each times its size; or of such a set for each task. `room` is a vector of
    /// zeros, and stays one.
    #[inline(never)]
    pub fn new(
        columns: &[Column<W::Narrow>],
        sizes: &[f64],
        nonnegative: bool,
        room: &mut Padded<W::Narrow>,
    ) -> Self {
        let (count, room) = (sizes.len(), room.entries_mut());
        if let [column] = columns {
            return Self::Uniform(f64::from(column.energy()) * (1.0 + ROUNDING) * sizes[0].powi(2));
        }
        let sets = columns.chunks(count);
        if nonnegative || count > MOST_DIAGONALISED {
            let tops = sets.map(|columns| largest_eigenvalue::<W>(columns, sizes, room));
            return Self::Uniform(tops.fold(0.0, f64::max));
        }
        let (mut values, mut bases) = (Vec::new(), Vec::new());
        for gram in sets.map(|columns| gram::<W>(columns, sizes, room)) {
            let trace: f64 = (0..count).map(|j| gram[(j, j)].real()).sum();
            let eigen = (count > 1)
                .then(|| hermitian_eigen(gram.as_ref()))
                .flatten();
            let bound = || (vec![trace; count], Mat::identity(count, count));
            let (found, basis) = eigen.unwrap_or_else(bound);
            values.extend(
                found
                    .iter()
                    .map(|v| v.max(f64::EPSILON * trace).max(1e-200)),
            );
            bases.push(basis);
        }
        Self::Spectral(values, bases)
    }

    /// Turns the quadratic's `slopes` at `x`, which point downhill, into the minimum.
    ///
    /// Both hold one task's entries after another's. `room` is scratch space.
    #[inline(always)]
    pub fn minimise(
        &self,
        x: &[W],
        slopes: &mut [W],
        by: Shrinkage,
        room: &mut (Vec<W>, Vec<f64>),
    ) {
        match self {
            &Self::Uniform(curvature) if curvature + by.ridge > 0.0 => {
                for (slope, x) in slopes.iter_mut().zip(x) {
                    *slope = by.allowed(*slope + x.scaled(curvature));
                }
                if let [slope] = slopes {
                    *slope = slope
                        .shrink(by.threshold)
                        .scaled(1.0 / (curvature + by.ridge));
                    return;
                }
                let length = by.energy(slopes).sqrt();
                let kept = match length > by.threshold {
                    true => (length - by.threshold) / (length * (curvature + by.ridge)),
                    false => 0.0,
                };
                slopes.iter_mut().for_each(|x| *x = x.scaled(kept));
            }
            Self::Uniform(_) => slopes.copy_from_slice(x),
            Self::Spectral(values, vectors) => exactly(values, vectors, x, slopes, by, room),
        }
    }
}

/// The lower triangle of the Gram matrix.
fn gram<W: Scalar<Part = f64>>(
    columns: &[Column<W::Narrow>],
    sizes: &[f64],
    room: &mut [W::Narrow],
) -> Mat<W> {
    let count = columns.len();
    let (mut gram, mut products) = (
        Mat::<W>::zeros(count, count),
        vec![W::Narrow::zero(); count],
    );
    for (j, column) in columns.iter().enumerate() {
        match column.dense() {
            Some(entries) => correlate(&columns[j..], entries, &mut products[j..]),
            None => {
                column.add_to(room, Scalar::of(1.0));
                correlate(&columns[j..], room, &mut products[j..]);
                column.add_to(room, Scalar::of(-1.0));
            }
        }
        (j..count).for_each(|i| gram[(i, j)] = products[i].rescaled(sizes[i] * sizes[j]));
        gram[(j, j)] = W::of(gram[(j, j)].real() * (1.0 + ROUNDING));
    }
    gram
}

/// That of the Gram matrix, by the power method.
fn largest_eigenvalue<W: Scalar<Part = f64>>(
    columns: &[Column<W::Narrow>],
    sizes: &[f64],
    room: &mut [W::Narrow],
) -> f64 {
    let (count, unit) = (columns.len(), norm(sizes));
    let (mut probe, mut products) = (
        gaussian::<W>(&mut generator(0), count),
        vec![W::Narrow::zero(); count],
    );
    for _ in 0..POWER_STEPS {
        let length = norm(&probe).max(f64::MIN_POSITIVE);
        let each = |j: usize| probe[j].scaled(sizes[j] / unit / length).cast();
        combine(columns, &Vec::from_iter((0..count).map(each)), room);
        correlate(columns, room, &mut products);
        room.fill(W::Narrow::zero());
        (0..count).for_each(|j| probe[j] = products[j].rescaled(sizes[j] / unit));
    }
    norm(&probe) * unit * unit
}

#[inline(never)]
fn exactly<W: Scalar<Part = f64>>(
    values: &[f64],
    bases: &[Mat<W>],
    x: &[W],
    slopes: &mut [W],
    by: Shrinkage,
    (sides, energies): &mut (Vec<W>, Vec<f64>),
) {
    let count = values.len() / bases.len();
    let sets = || bases.iter().zip((0..).step_by(count)).cycle();
    sides.clear();
    energies.clear();
    energies.resize(values.len(), 0.0);
    for ((x, slopes), (basis, first)) in x.chunks(count).zip(slopes.chunks(count)).zip(sets()) {
        for (i, value) in values[first..][..count].iter().enumerate() {
            let terms = basis.col_as_slice(i).iter().zip(x).zip(slopes);
            let side: W = terms
                .map(|((v, x), &slope)| v.conjugate() * (x.scaled(*value) + slope))
                .sum();
            energies[first + i] += side.modulus_sq();
            sides.push(side);
        }
    }
    slopes.fill(W::zero());
    if energies.iter().sum::<f64>() <= by.threshold.powi(2) {
        return;
    }
    let mut length = match by.threshold > 0.0 {
        true => by.energy(x).sqrt(),
        false => 1.0,
    };
    // The inverse root of the sum is concave in the length, so the iterates rise to where it is one.
    for _ in 0..if by.threshold > 0.0 { 50 } else { 0 } {
        let (mut sum, mut fall) = (0.0, 0.0);
        for (energy, value) in energies.iter().zip(values) {
            let inverse = 1.0 / ((value + by.ridge) * length + by.threshold);
            let term = energy * inverse * inverse;
            (sum, fall) = (sum + term, fall + term * inverse * (value + by.ridge));
        }
        let step = sum * (sum.sqrt() - 1.0) / fall;
        length = (length + step).max(0.0);
        if step.abs() <= f64::EPSILON.sqrt() * length {
            break;
        }
    }
    for ((out, sides), (basis, first)) in slopes
        .chunks_mut(count)
        .zip(sides.chunks(count))
        .zip(sets())
    {
        for (i, (side, value)) in sides.iter().zip(&values[first..]).enumerate() {
            let amount = side.scaled(length / ((value + by.ridge) * length + by.threshold));
            (out.iter_mut().zip(basis.col_as_slice(i))).for_each(|(out, &v)| *out += v * amount);
        }
    }
}
