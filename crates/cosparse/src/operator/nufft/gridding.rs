//! Interpolation between a periodic grid and scattered points, by the exponential of a semicircle.
//!
//! Source: Barnett, Magland and af Klinteberg, "A parallel non-uniform fast Fourier transform
//! library based on an 'exponential of semicircle' kernel", 2019.

use std::f64::consts::{PI, TAU};
use std::marker::PhantomData;
use std::ops::Range;

use num_complex::Complex;
use pulp::{Simd, WithSimd};

use crate::Real;
use crate::linalg::simd::arch;
use crate::operator::kernel::Scratch;
use crate::operator::kernel::grid::{SHARE, for_each_share};
use crate::runtime::parallel;

/// The kernel's width in double precision. In single precision it is half of this.
const WIDEST: usize = 16;
/// The source's safety factor on the kernel's cutoff.
const CUTOFF: f64 = 0.97;
/// Points in one thread's share.
const POINTS: usize = 1024;

/// The kernel along one axis.
#[derive(Clone, Copy)]
pub(super) struct Kernel<R> {
    beta: f64,
    precision: PhantomData<R>,
}

impl<R: Real> Kernel<R> {
    /// Eight complex numbers in single precision fill the widest register.
    pub const WIDTH: usize = WIDEST * size_of::<R>() / 8;

    pub fn new(oversampling: f64) -> Self {
        Self {
            beta: CUTOFF * PI * Self::WIDTH as f64 * (1.0 - 0.5 / oversampling),
            precision: PhantomData,
        }
    }

    /// Its value at a distance in cells.
    fn at(self, distance: f64) -> f64 {
        let z = 2.0 * distance / Self::WIDTH as f64;
        (self.beta * ((1.0 - z * z).max(0.0).sqrt() - 1.0)).exp()
    }

    /// Its Fourier transform, of a frequency in cycles for each cell. The kernel all but vanishes
    /// at its ends, so the midpoint rule is as exact as the interpolation.
    pub fn transform(self) -> impl Fn(f64) -> f64 {
        let distances = (0..2 * Self::WIDTH).map(|node| (node as f64 + 0.5) / 4.0);
        let nodes: Vec<_> = distances.map(|at| (at, self.at(at) / 2.0)).collect();
        move |frequency| {
            let terms = nodes
                .iter()
                .map(|(at, weight)| weight * (TAU * frequency * at).cos());
            terms.sum()
        }
    }
}

/// Each point's weights on the cells around it. A grid of two axes has a middle side of 1, and a
/// grid of one axis a first side of 1 too.
pub(super) struct Gridding<R> {
    grid: [usize; 3],
    /// The first cell of each point. The points are kept in the order of those, for the cache's sake.
    corners: Vec<[u32; 3]>,
    /// For each point, the weights along each axis in use.
    weights: Vec<R>,
    /// The caller's number for each point, and the reverse.
    order: Vec<u32>,
    ranks: Vec<u32>,
    sorted: Scratch<Complex<R>>,
}

impl<R: Real> Gridding<R> {
    const WIDTH: usize = Kernel::<R>::WIDTH;

    /// `position(point, axis)` counts cells.
    pub fn new(
        grid: [usize; 3],
        kernels: [Kernel<R>; 3],
        count: usize,
        position: &(dyn Fn(usize, usize) -> f64 + Sync),
    ) -> Self {
        let axes: Vec<usize> = (0..3).filter(|&axis| grid[axis] > 1).collect();
        let stride = axes.len() * Self::WIDTH;
        let first = |at: f64| (at - Self::WIDTH as f64 / 2.0).ceil();
        let corner = |point: u32| {
            let cell = |axis: usize| first(position(point as usize, axis)) as i64;
            [0, 1, 2].map(|axis| cell(axis).rem_euclid(grid[axis] as i64) as u32)
        };
        let mut points = Vec::from_iter((0..count as u32).map(|point| (corner(point), point)));
        points.sort_unstable();
        let (corners, order): (Vec<_>, Vec<_>) = points.into_iter().unzip();
        let (mut ranks, mut weights) = (order.clone(), vec![R::of(0.0); count * stride]);
        (order.iter().zip(0..)).for_each(|(&point, rank)| ranks[point as usize] = rank);
        let shares = order
            .chunks(POINTS)
            .zip(weights.chunks_mut(POINTS * stride));
        parallel::for_each(40 * count * stride, shares, |(points, weights)| {
            for (&point, weights) in points.iter().zip(weights.chunks_mut(stride)) {
                for (&axis, weights) in axes.iter().zip(weights.chunks_mut(Self::WIDTH)) {
                    let at = position(point as usize, axis);
                    for (cell, weight) in weights.iter_mut().enumerate() {
                        *weight = R::of(kernels[axis].at(first(at) + cell as f64 - at));
                    }
                }
            }
        });
        Self {
            grid,
            corners,
            weights,
            order,
            ranks,
            sorted: Scratch::default(),
        }
    }

    /// The cells that all the points touch, with repeats.
    pub fn taps(&self) -> usize {
        self.corners.len() * Self::WIDTH.pow(self.axes() as u32)
    }

    fn axes(&self) -> usize {
        self.grid.iter().filter(|&&side| side > 1).count()
    }

    /// Multiplies each point's weights by its gain.
    pub fn scale(&mut self, gains: &[R]) {
        let stride = self.axes() * Self::WIDTH;
        for (weights, &point) in self.weights.chunks_mut(stride).zip(&self.order) {
            let gain = gains[point as usize];
            (weights[..Self::WIDTH].iter_mut()).for_each(|weight| *weight *= gain);
        }
    }

    pub fn interpolate(&self, grid: &[Complex<R>], out: &mut [Complex<R>]) {
        let sorted = &mut *self.sorted.take(out.len());
        let shares = sorted.chunks_mut(POINTS).enumerate();
        parallel::for_each(self.taps(), shares, |(index, out)| {
            let task = Task::Interpolate(bytemuck::cast_slice(grid), index * POINTS, out);
            arch().dispatch(Pass(self, task));
        });
        permute(sorted, &self.ranks, out);
    }

    /// The adjoint. Each thread fills its own slabs, from the points that reach them.
    pub fn spread(&self, values: &[Complex<R>], grid: &mut [Complex<R>]) {
        let sorted = &mut *self.sorted.take(values.len());
        permute(values, &self.order, sorted);
        let slab = self.grid[1] * self.grid[2];
        let count = SHARE.div_ceil(slab).max(2 * Self::WIDTH);
        let bands = grid.chunks_mut(count * slab).enumerate();
        parallel::for_each(self.taps(), bands, |(index, band)| {
            band.fill(Complex::default());
            let task = Task::Spread(sorted, index * count, bytemuck::cast_slice_mut(band));
            arch().dispatch(Pass(self, task));
        });
    }

    /// Calls `visit(slab, row, weight)` for each line of the grid that a point touches.
    #[inline(always)]
    fn for_each_line<const AXES: usize>(
        &self,
        point: usize,
        mut visit: impl FnMut(usize, usize, R),
    ) {
        let weights = &self.weights[point * AXES * Self::WIDTH..][..AXES * Self::WIDTH];
        let [slab, row, _] = self.corners[point].map(|cell| cell as usize);
        let wrapped = |cell: usize, side: usize| if cell < side { cell } else { cell - side };
        if AXES == 1 {
            return visit(0, 0, R::of(1.0));
        }
        for (i, &outer) in weights[..Self::WIDTH].iter().enumerate() {
            let slab = wrapped(slab + i, self.grid[0]);
            if AXES == 2 {
                visit(slab, 0, outer);
                continue;
            }
            for (j, &middle) in weights[Self::WIDTH..2 * Self::WIDTH].iter().enumerate() {
                visit(slab, wrapped(row + j, self.grid[1]), outer * middle);
            }
        }
    }

    /// A point's weights along the last axis, and the first real number that they meet in a line.
    #[inline(always)]
    fn along<const AXES: usize>(&self, point: usize) -> (&[R], usize) {
        let weights = &self.weights[((point + 1) * AXES - 1) * Self::WIDTH..][..Self::WIDTH];
        (weights, 2 * self.corners[point][2] as usize)
    }

    #[inline(always)]
    fn gather<S: Simd, const AXES: usize>(&self, simd: S, grid: &[R], point: usize) -> Complex<R> {
        let ((weights, first), span) = (self.along::<AXES>(point), 2 * Self::WIDTH);
        let (rows, len) = (self.grid[1], 2 * self.grid[2]);
        let mut sums = [R::of(0.0); 2 * WIDEST];
        if first + span <= len {
            self.for_each_line::<AXES>(
                point,
                #[inline(always)]
                |slab, row, weight| {
                    let cells = &grid[(slab * rows + row) * len + first..][..span];
                    add_multiple(simd, &mut sums[..span], weight, cells);
                },
            );
        } else {
            let mut wrapped = [R::of(0.0); 2 * WIDEST];
            self.for_each_line::<AXES>(point, |slab, row, weight| {
                let (before, after) = grid[(slab * rows + row) * len..][..len].split_at(first);
                (wrapped[..span].iter_mut().zip(after.iter().chain(before)))
                    .for_each(|(sum, &cell)| *sum += weight * cell);
            });
            sums = wrapped;
        }
        // Halving keeps the sum in whole registers.
        let (mut count, mut terms) = (span, [R::of(0.0); 2 * WIDEST]);
        (0..span).for_each(|i| terms[i] = sums[i] * weights[i / 2]);
        while count > 2 {
            count /= 2;
            let (low, high) = terms.split_at_mut(count);
            (low.iter_mut().zip(high)).for_each(|(low, high)| *low += *high);
        }
        Complex::new(terms[0], terms[1])
    }

    #[inline(always)]
    fn scatter<S: Simd, const AXES: usize>(
        &self,
        simd: S,
        (point, value): (usize, Complex<R>),
        (first_slab, band): (usize, &mut [R]),
    ) {
        let ((weights, first), span) = (self.along::<AXES>(point), 2 * Self::WIDTH);
        let (rows, len) = (self.grid[1], 2 * self.grid[2]);
        let mut terms = [R::of(0.0); 2 * WIDEST];
        (0..span).for_each(|i| terms[i] = weights[i / 2] * [value.re, value.im][i % 2]);
        self.for_each_line::<AXES>(
            point,
            #[inline(always)]
            |slab, row, weight| {
                let Some(start) = (slab.checked_sub(first_slab))
                    .map(|slab| (slab * rows + row) * len)
                    .filter(|&start| start < band.len())
                else {
                    return;
                };
                if first + span <= len {
                    let cells = &mut band[start + first..][..span];
                    return add_multiple(simd, cells, weight, &terms[..span]);
                }
                let (before, after) = band[start..][..len].split_at_mut(first);
                (after.iter_mut().chain(before).zip(&terms[..span]))
                    .for_each(|(cell, &term)| *cell += weight * term);
            },
        );
    }

    /// The points that touch these slabs, in two runs since the grid is periodic.
    fn reaching(&self, first_slab: usize, slabs: usize) -> [Range<usize>; 2] {
        let below = |slab: usize| {
            self.corners
                .partition_point(|corner| (corner[0] as usize) < slab)
        };
        let end = below(first_slab + slabs);
        match first_slab.checked_sub(Self::WIDTH - 1) {
            Some(start) => [below(start)..end, 0..0],
            None => {
                let start = below((self.grid[0] + first_slab + 1).saturating_sub(Self::WIDTH));
                [0..end, start.max(end)..self.corners.len()]
            }
        }
    }

    #[inline(always)]
    fn run<S: Simd, const AXES: usize>(&self, simd: S, task: Task<R>) {
        match task {
            Task::Interpolate(grid, first, out) => {
                for (point, out) in (first..).zip(out) {
                    *out = self.gather::<S, AXES>(simd, grid, point);
                }
            }
            Task::Spread(values, first, band) => {
                let slabs = band.len() / (2 * self.grid[1] * self.grid[2]);
                for points in self.reaching(first, slabs) {
                    for point in points {
                        self.scatter::<S, AXES>(simd, (point, values[point]), (first, band));
                    }
                }
            }
        }
    }
}

enum Task<'a, R> {
    /// The grid, the first point, and the values from there on.
    Interpolate(&'a [R], usize, &'a mut [Complex<R>]),
    /// The values, the first slab, and the grid from there on.
    Spread(&'a [Complex<R>], usize, &'a mut [R]),
}

struct Pass<'a, R>(&'a Gridding<R>, Task<'a, R>);

impl<R: Real> WithSimd for Pass<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(gridding, task) = self;
        match gridding.axes() {
            1 => gridding.run::<S, 1>(simd, task),
            2 => gridding.run::<S, 2>(simd, task),
            _ => gridding.run::<S, 3>(simd, task),
        }
    }
}

/// `sums += weight · values`, on whole registers.
#[inline(always)]
fn add_multiple<S: Simd, R: Real>(simd: S, sums: &mut [R], weight: R, values: &[R]) {
    let (weight, values) = (R::splat(simd, weight), R::registers::<S>(values).0);
    for (sum, &value) in R::registers_mut::<S>(sums).0.iter_mut().zip(values) {
        *sum = R::fused(simd, weight, value, *sum);
    }
}

fn permute<R: Real>(from: &[Complex<R>], places: &[u32], to: &mut [Complex<R>]) {
    for_each_share(to, 4, &|start, share| {
        (share.iter_mut().zip(&places[start..])).for_each(|(to, &at)| *to = from[at as usize]);
    });
}
