//! `U = L⁻¹ Dₛᵀ D`, where `L Lᵀ` is the Gram matrix of the support `S`.
//!
//! `U` has a line for each member of the support, and its columns in the support are `Lᵀ`.

use pulp::Simd;

use super::blocks::{Aligned, WAYS, add_block, block_len, blocks, blocks_mut};
use super::precision::Precision;

/// The lines that there is room for at first. Odd strides spread the blocks over the cache.
const FIRST_STRIDE: usize = 17;

pub(super) struct Factor<R> {
    /// For each block of atoms, that block of `stride` lines of `U`.
    upper: Aligned<R>,
    /// `L` again, in rows of `stride`: negated below the diagonal, and inverted on it.
    lower: Vec<R>,
    stride: usize,
    width: usize,
}

impl<R: Precision> Factor<R> {
    pub fn new(width: usize, most_lines: usize) -> Self {
        Self::with_stride(width, most_lines.min(FIRST_STRIDE) | 1)
    }

    fn with_stride(width: usize, stride: usize) -> Self {
        Self {
            upper: Aligned::new(width * stride),
            lower: vec![R::of(0.0); stride * stride],
            stride,
            width,
        }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, block: usize) {
        let (old, new) = (self.stride, 2 * self.stride - 1);
        let mut larger = Self::with_stride(self.width, new);
        let copy = |from: &[R], to: &mut [R], unit: usize| {
            for (from, to) in from.chunks(old * unit).zip(to.chunks_mut(new * unit)) {
                to[..from.len()].copy_from_slice(from);
            }
        };
        copy(&self.upper, &mut larger.upper, block);
        copy(&self.lower, &mut larger.lower, 1);
        *self = larger;
    }

    /// An atom's entry in each line.
    #[inline(always)]
    pub fn column<S: Simd>(&self, atom: usize) -> impl Iterator<Item = R> {
        column::<R, S>(&self.upper, self.stride, atom)
    }

    /// Begins row `size` of `L`, for an atom of squared norm `square`. Returns what is left of that
    /// outside the span of the `size` members.
    #[inline(always)]
    pub fn begin_row<S: Simd>(&mut self, size: usize, atom: usize, square: R) -> R {
        if size == self.stride {
            self.grow(block_len::<R, S>());
        }
        let column = column::<R, S>(&self.upper, self.stride, atom);
        let (row, mut room) = (&mut self.lower[size * self.stride..][..=size], square);
        for (entry, value) in row[..size].iter_mut().zip(column) {
            *entry = -value;
            room -= value * value;
        }
        row[size] = room.sqrt().recip();
        room
    }

    /// One over the diagonal entry of a row of `L`.
    #[inline(always)]
    pub fn inverse_pivot(&self, row: usize) -> R {
        self.lower[row * self.stride + row]
    }

    /// A function that computes and stores each block of line `size`, given its atom's inner
    /// products.
    #[inline(always)]
    pub fn new_line<S: Simd>(
        &mut self,
        simd: S,
        size: usize,
        products: &[R],
    ) -> impl FnMut(usize) -> [R::Register<S>; WAYS] {
        let (stride, scale) = (self.stride, R::splat(simd, self.inverse_pivot(size)));
        let (row, products) = (
            &self.lower[size * stride..][..size],
            blocks::<R, S>(products),
        );
        let upper = blocks_mut::<R, S>(&mut self.upper);
        #[inline(always)]
        move |index: usize| {
            let (lines, mut sum) = (&mut upper[index * stride..][..=size], products[index]);
            for (line, &weight) in lines[..size].iter().zip(row) {
                add_block(simd, &mut sum, weight, line);
            }
            for entry in &mut sum {
                *entry = R::times(simd, scale, *entry);
            }
            lines[size] = sum;
            sum
        }
    }

    /// One block of a line.
    #[inline(always)]
    pub fn block<S: Simd>(&self, line: usize, index: usize) -> [R::Register<S>; WAYS] {
        blocks::<R, S>(&self.upper)[index * self.stride + line]
    }

    /// Deletes a row of `L`. Givens rotations make it triangular again, and leave the direction
    /// that the span has lost in the last line and in the last of the `projections`.
    #[inline(always)]
    pub fn delete_row<S: Simd>(&mut self, simd: S, position: usize, projections: &mut [R]) {
        let (size, stride) = (projections.len() - 1, self.stride);
        let later_rows = (position + 1) * stride..(size + 1) * stride;
        self.lower.copy_within(later_rows, position * stride);
        for line in position..size {
            let diagonal = line * stride + line;
            let (a, b) = (-self.lower[diagonal], self.lower[diagonal + 1].recip());
            let inverse = (a * a + b * b).sqrt().recip();
            let (cos, sin) = (a * inverse, b * inverse);
            self.lower[diagonal] = inverse;
            let turn = |pair: &mut [R]| {
                (pair[0], pair[1]) = (cos * pair[0] + sin * pair[1], cos * pair[1] - sin * pair[0]);
            };
            (line + 1..size).for_each(|row| turn(&mut self.lower[row * stride + line..]));
            turn(&mut projections[line..]);
            for lines in blocks_mut::<R, S>(&mut self.upper).chunks_exact_mut(stride) {
                let (this, next) = (lines[line], lines[line + 1]);
                let mut turned = [[R::splat(simd, R::of(0.0)); WAYS]; 2];
                add_block(simd, &mut turned[0], cos, &this);
                add_block(simd, &mut turned[0], sin, &next);
                add_block(simd, &mut turned[1], cos, &next);
                add_block(simd, &mut turned[1], -sin, &this);
                (lines[line], lines[line + 1]) = (turned[0], turned[1]);
            }
        }
    }

    /// `solution = L⁻ᵀ solution`.
    #[inline(always)]
    pub fn back_substitute(&self, solution: &mut [R]) {
        for position in (0..solution.len()).rev() {
            let row = &self.lower[position * self.stride..][..=position];
            let value = solution[position] * row[position];
            solution[position] = value;
            for (entry, &factor) in solution[..position].iter_mut().zip(row) {
                *entry += value * factor;
            }
        }
    }
}

#[inline(always)]
fn column<R: Precision, S: Simd>(
    upper: &[R],
    stride: usize,
    atom: usize,
) -> impl Iterator<Item = R> {
    let block = block_len::<R, S>();
    let lines = upper[atom / block * stride * block..].chunks_exact(block);
    lines.map(move |line| line[atom % block])
}
