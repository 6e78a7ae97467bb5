//! Runs a one-dimensional transform along any axis of an array.

use bytemuck::Pod;

use super::Scratch;
use super::grid::SHARE;
use crate::linalg::{parallel, vectorized};

/// The side of the squares in which a tile is transposed.
const SQUARE: usize = 4;
/// The size to which a tile is kept, if it can be, so that it stays in the second-level cache.
const TILE_BYTES: usize = 1 << 16;

/// Transforms whole lines that lie one after another, given a workspace.
pub type LineWork<'a, T> = &'a (dyn Fn(&mut [T], &mut [T]) + Sync);

/// The lines along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Entries in a line.
    pub len: usize,
    /// The distance between two of them.
    pub stride: usize,
}

impl Axis {
    /// The axes that have more than one entry, the last first.
    pub fn all(shape: &[usize]) -> impl Iterator<Item = Self> {
        let axes = shape.iter().rev().scan(1, |next, &len| {
            let stride = std::mem::replace(next, *next * len);
            Some(Self { len, stride })
        });
        axes.filter(|axis| axis.len > 1)
    }

    /// Replaces every line of `data` by what `work` makes of it, with `room` entries of workspace.
    pub fn transform<T: Pod + Send + Sync>(
        self,
        data: &mut [T],
        scratch: &Scratch<T>,
        room: usize,
        work: LineWork<'_, T>,
    ) {
        let Self { len, stride } = self;
        assert!(data.len().is_multiple_of(len * stride));
        let cost = data.len() * (4 + len.ilog2() as usize);
        if stride == 1 {
            let shares = data.chunks_mut(SHARE.next_multiple_of(len));
            let workspace = || scratch.take(room);
            return parallel::for_each_with(cost, shares, workspace, |room, lines| {
                work(lines, room)
            });
        }
        let fitting = (TILE_BYTES / size_of::<T>() / len).next_power_of_two();
        let width = fitting.max(64 / size_of::<T>()).min(stride);
        let across = stride.div_ceil(width);
        let tiles = 0..data.len() / (len * stride) * across;
        let data = &Disjoint(data.as_mut_ptr());
        let workspace = || scratch.take(width * len + room);
        parallel::for_each_with(cost, tiles, workspace, |workspace, index| {
            let (block, first) = (index / across, index % across * width);
            let count = width.min(stride - first);
            let (tile, room) = workspace.split_at_mut(count * len);
            // SAFETY: `data` is whole blocks of `len` rows of `stride` entries. This task alone
            // touches columns `first..first + count` of its block, and `tile` holds as many entries.
            unsafe {
                let columns = data.0.add(block * len * stride + first);
                transpose(columns, stride, tile.as_mut_ptr(), len, len, count);
                work(tile, room);
                transpose(tile.as_ptr(), len, columns, stride, count, len);
            }
        });
    }
}

/// An array whose columns are shared out among threads.
struct Disjoint<T>(*mut T);

// SAFETY: no two tasks touch the same entry.
unsafe impl<T: Send> Sync for Disjoint<T> {}

/// Copies a `rows`×`cols` matrix to its transpose.
///
/// # Safety
///
/// Both matrices, whose rows lie their stride apart, must be in bounds and used by nobody else.
#[inline(never)]
unsafe fn transpose<T: Pod>(
    from: *const T,
    from_stride: usize,
    to: *mut T,
    to_stride: usize,
    rows: usize,
    cols: usize,
) {
    // Strides are often powers of two, where few lines fit in the cache at once. So each step
    // reads whole cache lines and writes whole cache lines.
    let side = 64 / size_of::<T>();
    let (whole_rows, whole_cols) = (rows / side * side, cols / side * side);
    // SAFETY: every index is below `rows` and `cols`.
    vectorized(
        #[inline(always)]
        || unsafe {
            for top in (0..whole_rows).step_by(side) {
                for left in (0..whole_cols).step_by(side) {
                    for j in (0..side / SQUARE).map(|j| left + j * SQUARE) {
                        for i in (0..side / SQUARE).map(|i| top + i * SQUARE) {
                            let row = |k| from.add((i + k) * from_stride + j).cast::<[T; SQUARE]>();
                            let [a, b, c, d] = [*row(0), *row(1), *row(2), *row(3)];
                            for k in 0..SQUARE {
                                *to.add((j + k) * to_stride + i).cast() = [a[k], b[k], c[k], d[k]];
                            }
                        }
                    }
                }
            }
            for i in 0..rows {
                for j in if i < whole_rows { whole_cols } else { 0 }..cols {
                    *to.add(j * to_stride + i) = *from.add(i * from_stride + j);
                }
            }
        },
    );
}
