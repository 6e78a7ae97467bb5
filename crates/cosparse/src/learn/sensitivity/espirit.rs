//! Sensitivity maps, as the eigenvectors of the projection onto the patches of k-space.
//!
//! Source: Uecker and others, "ESPIRiT: an eigenvalue approach to autocalibrating parallel MRI", 2014.
//!
//! An eigenvector has no phase of its own, and two whose eigenvalues tie have no order. So what is
//! interpolated from a coarse grid is the projection onto them, and the first map is that projection
//! of the coils' blurred images.

use crate::array::{Shape, rank, size, taper};
use crate::linalg::factor::lower_gram;
use crate::linalg::matrix::multiply;
use crate::linalg::vector::{add_combination, add_scaled, parts, parts_mut};
use crate::linalg::{Mat, vectorized};
use crate::noise::coils::{eigen, principal};
use crate::operator::Fourier;
use crate::operator::kernel::grid::offset;
use crate::runtime::{Stage, check, try_map};
use crate::{Monitor, Operator, Result, Scalar, c32, c64};

/// The side of a patch in an image, as in the source, and in a volume, whose patches are far larger.
const PATCH: [usize; 2] = [6, 4];
/// The side of the coarse grid in each. The projection has under a quarter of its frequencies.
const COARSE: [usize; 2] = [44, 28];
/// Singular values below this share of the largest are taken for errors, as in the source.
const THRESHOLD: f64 = 0.02;
/// There is no signal where the first eigenvalue is below this. It is lenient, since what it cuts
/// off is lost.
const SUPPORT: f32 = 0.8;
/// The second eigenvector enters as its eigenvalue rises between these.
const SECOND: (f32, f32) = (0.88, 0.96);
/// The field of view folds if this share of the blurred image's energy has both eigenvectors.
const FOLDED: f64 = 0.01;

/// The eigenvectors, on a coarse grid.
pub struct Espirit {
    coils: usize,
    grid: Shape,
    /// For each point: the two eigenvalues, as the parts of one number; the blurred images; the
    /// projection onto the first map; and that onto both.
    records: Vec<c32>,
}

impl Espirit {
    /// From each coil's full box of frequencies around zero, with noise of at most unit variance.
    pub fn new(calibration: &[c32], sides: Shape, monitor: &dyn Monitor) -> Result<Self> {
        let (coils, kind) = (
            calibration.len() / size(sides),
            usize::from(rank(sides) == 3),
        );
        let patch = sides.map(|side| side.div_ceil(3).min(PATCH[kind]));
        let grid = sides.map(|side| if side > 1 { COARSE[kind].max(side) } else { 1 });
        let idle = &Stage::new(monitor, 0..0, 1);
        let projection = patch_projection(calibration, sides, patch, idle)?;
        let operators = in_image(&projection, patch, grid)?;
        let (mut spectra, blur) = (calibration.to_vec(), Fourier::low_band(grid, sides)?);
        taper(&mut spectra, sides);
        let mut blurred = vec![c32::ZERO; coils * size(grid)];
        for (spectrum, image) in spectra
            .chunks(size(sides))
            .zip(blurred.chunks_mut(size(grid)))
        {
            blur.adjoint(spectrum, image)?;
        }
        let cost = 100 * coils.pow(3) * size(grid);
        let records = try_map(cost, 0..size(grid), idle, |at, monitor| {
            check(monitor)?;
            let entry = |i: usize, j: usize| operators[(i * coils + j) * size(grid) + at].cast();
            let (values, vectors) = eigen(Mat::from_fn(coils, coils, entry).as_ref())?;
            let [first, second] = [coils - 1, coils - 2];
            let values = c64::new(values[first], values[second]).cast::<c32>();
            let mut record = vec![values];
            record.extend((0..coils).map(|coil| blurred[coil * size(grid) + at]));
            for share in [second_share(values), 1.0] {
                for (j, i) in (0..coils * coils).map(|k| (k / coils, k % coils)) {
                    let outer = |k: usize| (vectors[(i, k)] * vectors[(j, k)].conj()).cast::<c32>();
                    record.push(outer(first) + share * outer(second));
                }
            }
            Ok(record)
        })?;
        Ok(Self {
            coils,
            grid,
            records: records.concat(),
        })
    }

    fn records(&self) -> impl Iterator<Item = &[c32]> {
        self.records.chunks(self.records.len() / size(self.grid))
    }

    /// Whether two parts of the object, with different sensitivities, share some pixels.
    pub fn is_folded(&self) -> bool {
        let energy = |record: &[c32]| f64::from(power(&record[1..=self.coils]));
        let doubled = self.records().filter(|record| record[0].im > SECOND.1);
        doubled.map(energy).sum::<f64>() > FOLDED * self.records().map(energy).sum::<f64>()
    }

    /// Orthonormal maps of the shape (sets, coils, pixels), which are zero where there is no signal.
    /// The calibration's field of view is `zoom` times theirs.
    pub fn maps(
        &self,
        sets: usize,
        shape: Shape,
        zoom: [f64; 3],
        monitor: &dyn Monitor,
    ) -> Result<Vec<c32>> {
        let (coils, grid, width) = (self.coils, self.grid, shape[2]);
        let (stride, len) = (
            self.records.len() / size(grid),
            1 + coils + sets * coils * coils,
        );
        let taps = [0, 1, 2].map(|axis| {
            let cells = grid[axis] as f64 / (zoom[axis] * shape[axis] as f64);
            let position = |i: usize| (i as f64 - (shape[axis] / 2) as f64) * cells;
            Vec::from_iter((0..shape[axis]).map(|i| cubic(position(i), grid[axis])))
        });
        let guide = self.second_guide()?;
        let mut maps = vec![c32::ZERO; sets * coils * size(shape)];
        let mut rows: Vec<Vec<&mut [c32]>> = (0..size(shape) / width).map(|_| vec![]).collect();
        let count = rows.len();
        (maps.chunks_mut(width).enumerate()).for_each(|(i, line)| rows[i % count].push(line));
        let (cost, rows) = (8 * len * size(shape), rows.into_iter().enumerate());
        try_map(
            cost,
            rows,
            &Stage::new(monitor, 0..0, 1),
            |(row, mut lines), monitor| {
                check(monitor)?;
                let mut line = vec![c32::ZERO; grid[2] * stride];
                for (slab, outer) in taps[0][row / shape[1]] {
                    for (row, middle) in taps[1][row % shape[1]] {
                        if outer * middle != 0.0 {
                            let from =
                                &self.records[(slab * grid[1] + row) * line.len()..][..line.len()];
                            add_scaled(parts_mut(&mut line), outer * middle, parts(from));
                        }
                    }
                }
                let (mut record, mut found) = (vec![c32::ZERO; len], vec![c32::ZERO; 3 * coils]);
                for (column, taps) in taps[2].iter().enumerate() {
                    record.fill(c32::ZERO);
                    let near = taps.map(|(cell, _)| parts(&line[cell * stride..][..len]));
                    add_combination(parts_mut(&mut record), taps.map(|tap| tap.1), near);
                    let count = maps_at(&record, &guide, &mut found);
                    (lines.iter_mut().zip(&found[..count]))
                        .for_each(|(line, &map)| line[column] = map);
                }
                Ok(())
            },
        )?;
        Ok(maps)
    }

    /// A mixture of coils that the second eigenvector is seldom at right angles to.
    fn second_guide(&self) -> Result<Vec<c32>> {
        let (coils, mut sum) = (self.coils, vec![c32::ZERO; self.coils.pow(2)]);
        for record in self.records() {
            let both = &record[1 + coils + sum.len()..];
            add_scaled(&mut sum, second_share(record[0]).into(), both);
        }
        principal(Mat::from_fn(coils, coils, |i, j| sum[j * coils + i].cast()).as_ref())
    }
}

fn second_share(eigenvalues: c32) -> f32 {
    ((eigenvalues.im - SECOND.0) / (SECOND.1 - SECOND.0)).clamp(0.0, 1.0)
}

/// Writes a pixel's maps one after the other, and returns how many numbers that is.
fn maps_at(record: &[c32], guide: &[c32], found: &mut [c32]) -> usize {
    let (coils, eigenvalues) = (guide.len(), record[0]);
    let (blurred, projections) = record[1..].split_at(coils);
    let (onto_first, onto_both) = projections.split_at(coils * coils);
    let (first, rest) = found.split_at_mut(coils);
    let (second, once) = rest.split_at_mut(coils);
    if eigenvalues.re < SUPPORT {
        return 0;
    }
    // Twice, since an interpolated projection lets a little of the other directions through.
    project(onto_first, blurred, once);
    project(onto_first, once, first);
    if onto_both.is_empty() || eigenvalues.im < SECOND.0 {
        return coils;
    }
    project(onto_both, guide, second);
    let shared: c32 = first.iter().zip(&*second).map(|(a, b)| a.conj() * b).sum();
    (second.iter_mut().zip(&*first)).for_each(|(second, first)| *second -= shared * first);
    normalise(second);
    2 * coils
}

/// The direction of a column-major matrix times a vector.
fn project(matrix: &[c32], vector: &[c32], out: &mut [c32]) {
    out.fill(c32::ZERO);
    vectorized(
        #[inline(always)]
        || {
            for (column, weight) in matrix.chunks_exact(vector.len()).zip(vector) {
                (out.iter_mut().zip(column)).for_each(|(sum, entry)| *sum += entry * weight);
            }
        },
    );
    normalise(out);
}

fn power(vector: &[c32]) -> f32 {
    vector.iter().map(c32::norm_sqr).sum()
}

fn normalise(vector: &mut [c32]) {
    let gain = power(vector).max(f32::MIN_POSITIVE).sqrt().recip();
    vector.iter_mut().for_each(|value| *value *= gain);
}

/// The cells and weights of Catmull and Rom's spline, at an offset from a periodic grid's middle.
fn cubic(position: f64, side: usize) -> [(usize, f32); 4] {
    let (below, t) = (
        position.floor() as isize,
        (position - position.floor()) as f32,
    );
    let weights = [
        t * (-0.5 + t * (1.0 - 0.5 * t)),
        1.0 + t * t * (-2.5 + 1.5 * t),
        t * (0.5 + t * (2.0 - 1.5 * t)),
        t * t * (0.5 * t - 0.5),
    ];
    let cell = |i: usize| (below + (side / 2 + i) as isize - 1).rem_euclid(side as isize) as usize;
    std::array::from_fn(|i| (cell(i), weights[i]))
}

/// The projection onto the span of the calibration's patches, which hold all coils.
fn patch_projection(
    calibration: &[c32],
    sides: Shape,
    patch: Shape,
    monitor: &dyn Monitor,
) -> Result<Mat<c64>> {
    let places = [0, 1, 2].map(|axis| sides[axis] + 1 - patch[axis]);
    let len = calibration.len() / size(sides) * size(patch);
    let start = |i: usize| i / size(patch) * size(sides) + offset(i % size(patch), &patch, &sides);
    let starts = Vec::from_iter((0..len).map(start));
    let shifts = Vec::from_iter((0..size(places)).map(|place| offset(place, &places, &sides)));
    let patches = Mat::from_fn(len, shifts.len(), |i, j| calibration[starts[i] + shifts[j]]);
    let gram = lower_gram(patches.as_ref());
    check(monitor)?;
    let (squares, vectors) = eigen(Mat::from_fn(len, len, |i, j| gram[(i, j)].cast()).as_ref())?;
    check(monitor)?;
    // Noise alone reaches the edge of Marchenko and Pastur's law. A lone patch is all that there is.
    let noise = f64::from(shifts.len() > 1) * ((len as f64).sqrt() + (shifts.len() as f64).sqrt());
    let least = (THRESHOLD.powi(2) * squares[len - 1]).max(noise * noise);
    let first = squares.partition_point(|&square| square <= least);
    let (kept, mut projection) = (vectors.subcols(first, len - first), Mat::zeros(len, len));
    multiply(projection.as_mut(), kept, kept.adjoint());
    Ok(projection)
}

/// Averaged over the patches, that projection is a convolution, so on the coils' images it is a
/// matrix at each pixel. The result has the shape (coils, coils, pixels).
fn in_image(projection: &Mat<c64>, patch: Shape, grid: Shape) -> Result<Vec<c32>> {
    let (len, lags) = (size(patch), patch.map(|side| 2 * side - 1));
    let (coils, transform) = (projection.nrows() / len, Fourier::low_band(grid, lags)?);
    let scale = (size(grid) as f64).sqrt() / len as f64;
    let places = Vec::from_iter((0..len).map(|at| offset(at, &patch, &lags)));
    let mut operators = vec![c32::ZERO; coils * coils * size(grid)];
    for (pair, image) in operators.chunks_mut(size(grid)).enumerate() {
        let (i, j, mut kernel) = (pair / coils, pair % coils, vec![c32::ZERO; size(lags)]);
        // The eigenvectors come from the lower triangle.
        if j <= i {
            for (l, k) in (0..len * len).map(|at| (at / len, at % len)) {
                let entry = projection[(i * len + k, j * len + l)];
                kernel[size(lags) / 2 + places[k] - places[l]] += entry.rescaled::<c32>(scale);
            }
            transform.adjoint(&kernel, image)?;
        }
    }
    Ok(operators)
}
