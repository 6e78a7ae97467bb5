//! The Fourier transform of an array that is padded with zeros, whose empty slabs are skipped.

use num_complex::Complex;

use crate::linalg::vectorized;
use crate::operator::kernel::Direction;
use crate::operator::kernel::fft::GridFft;
use crate::operator::kernel::grid::{SHARE, checked_size};
use crate::runtime::parallel;
use crate::{Real, Result};

/// Entry `n / 2` of each axis goes to the grid's origin, times a factor for each axis.
pub(super) struct Padded<R: Real> {
    pub shape: [usize; 3],
    pub grid: [usize; 3],
    factors: [Vec<R>; 3],
    within_slabs: GridFft<R>,
    across_slabs: GridFft<R>,
}

impl<R: Real> Padded<R> {
    /// `factor(axis, offset)` is for the entries at that offset from the origin.
    pub fn new(
        shape: [usize; 3],
        grid: [usize; 3],
        factor: &dyn Fn(usize, isize) -> f64,
    ) -> Result<Self> {
        checked_size("the oversampled grid", &grid)?;
        let (within_slabs, across_slabs) = (
            GridFft::new(&grid[1..])?,
            GridFft::of_blocks(&grid[..1], grid[1] * grid[2])?,
        );
        let factors = std::array::from_fn(|axis| {
            let offsets = (0..shape[axis]).map(|i| i as isize - (shape[axis] / 2) as isize);
            offsets.map(|offset| R::of(factor(axis, offset))).collect()
        });
        Ok(Self {
            shape,
            grid,
            factors,
            within_slabs,
            across_slabs,
        })
    }

    pub fn len(&self) -> usize {
        self.grid.iter().product()
    }

    /// The entry at a place of the grid, along one axis.
    fn entry(&self, axis: usize, place: usize) -> Option<usize> {
        let n = self.shape[axis];
        Some((place + n / 2) % self.grid[axis]).filter(|&entry| entry < n)
    }

    fn place(&self, axis: usize, entry: usize) -> usize {
        (entry + self.grid[axis] - self.shape[axis] / 2) % self.grid[axis]
    }

    /// Runs `work(first slab, slabs, whether any holds entries)` on pieces of the grid.
    fn for_each_piece(
        &self,
        grid: &mut [Complex<R>],
        work: &(impl Fn(usize, &mut [Complex<R>], bool) + Sync),
    ) {
        let slab = self.grid[1] * self.grid[2];
        let count = (SHARE / 2).div_ceil(slab);
        let pieces = grid.chunks_mut(count * slab).enumerate();
        parallel::for_each(10 * self.len(), pieces, |(index, piece)| {
            let mut slabs = (index * count..).take(piece.len() / slab);
            let is_used = slabs.any(|slab| self.entry(0, slab).is_some());
            work(index * count, piece, is_used);
        });
    }

    pub fn forward(&self, x: &[Complex<R>], grid: &mut [Complex<R>]) {
        let ([_, height, width], [_, rows, len]) = (self.shape, self.grid);
        let ([outer, middle, last], half) = (&self.factors, width / 2);
        self.for_each_piece(grid, &|first, piece, is_used| {
            piece.fill(Complex::default());
            for (row, line) in piece.chunks_mut(len).enumerate() {
                let entries = (self.entry(0, first + row / rows)).zip(self.entry(1, row % rows));
                if let Some((i, j)) = entries {
                    let (from, gain) = (&x[(i * height + j) * width..], outer[i] * middle[j]);
                    weigh(&from[..half], last, gain, &mut line[len - half..]);
                    weigh(&from[half..], &last[half..], gain, line);
                }
            }
            if is_used {
                self.within_slabs.transform(piece, Direction::Forward);
            }
        });
        self.across_slabs.transform(grid, Direction::Forward);
    }

    /// It spoils the grid.
    pub fn adjoint(&self, grid: &mut [Complex<R>], x: &mut [Complex<R>]) {
        self.across_slabs.transform(grid, Direction::Adjoint);
        self.for_each_piece(grid, &|_, piece, is_used| {
            if is_used {
                self.within_slabs.transform(piece, Direction::Adjoint);
            }
        });
        let ([_, height, width], [_, rows, len]) = (self.shape, self.grid);
        let ([outer, middle, last], half) = (&self.factors, width / 2);
        let (count, cost) = (SHARE.div_ceil(width), 4 * x.len());
        let shares = x.chunks_mut(count * width).enumerate();
        parallel::for_each(cost, shares, |(index, share)| {
            for (row, to) in (index * count..).zip(share.chunks_mut(width)) {
                let (i, j) = (row / height, row % height);
                let line = &grid[(self.place(0, i) * rows + self.place(1, j)) * len..][..len];
                let gain = outer[i] * middle[j];
                weigh(&line[len - half..], last, gain, to);
                weigh(line, &last[half..], gain, &mut to[half..]);
            }
        });
    }
}

/// `to = gain · factors · from`, as far as the shortest of them goes.
#[inline(never)]
fn weigh<R: Real>(from: &[Complex<R>], factors: &[R], gain: R, to: &mut [Complex<R>]) {
    vectorized(
        #[inline(always)]
        move || {
            for ((to, from), &factor) in to.iter_mut().zip(from).zip(factors) {
                *to = from.scale(gain * factor);
            }
        },
    );
}
