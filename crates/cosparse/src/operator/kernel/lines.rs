//! Runs a one-dimensional transform along any axis of an array.

use bytemuck::Pod;

use super::Scratch;
use super::grid::SHARE;
use crate::runtime::parallel;

/// The size to which a tile is kept, if it can be, so that it stays in the second-level cache.
const TILE_BYTES: usize = 1 << 16;

type Square<T> = [[T; 4]; 4];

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

    /// Whether its length has only small prime factors.
    pub fn is_smooth(self) -> bool {
        [2, 3, 5, 7].iter().fold(self.len, |mut rest, factor| {
            while rest.is_multiple_of(*factor) {
                rest /= factor;
            }
            rest
        }) == 1
    }

    /// The cost of a fast transform of so many entries. A large prime factor triples it.
    pub fn cost(self, entries: usize) -> usize {
        entries * (4 + self.len.ilog2() as usize) * if self.is_smooth() { 1 } else { 3 }
    }

    /// The most entries that [`Axis::transform`] hands over at once.
    fn batch<T>(self) -> usize {
        let fitting = (TILE_BYTES / size_of::<T>() / self.len).next_power_of_two();
        match self.stride {
            1 => (SHARE / 4).next_multiple_of(2 * self.len),
            stride => self.len * fitting.max(64 / size_of::<T>()).min(stride),
        }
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
        let cost = self.cost(data.len());
        if stride == 1 {
            let shares = data.chunks_mut(self.batch::<T>());
            let workspace = || scratch.take(room);
            return parallel::for_each_with(cost, shares, workspace, |room, lines| {
                work(lines, room)
            });
        }
        let width = self.batch::<T>() / len;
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
    #[cfg(target_arch = "x86_64")]
    if let (8, Some(simd)) = (size_of::<T>(), crate::linalg::simd::avx2()) {
        // SAFETY: the caller vouches for the matrices.
        return simd.vectorize(
            #[inline(always)]
            move || unsafe {
                by_squares(
                    from,
                    from_stride,
                    to,
                    to_stride,
                    [rows, cols],
                    #[inline(always)]
                    |square| turn_wide(simd, square),
                )
            },
        );
    }
    let turn = |[a, b, c, d]: Square<T>| std::array::from_fn(|k| [a[k], b[k], c[k], d[k]]);
    // SAFETY: as above.
    unsafe { by_squares(from, from_stride, to, to_stride, [rows, cols], turn) }
}

/// [`transpose`], given the transposition of one square.
#[inline(always)]
unsafe fn by_squares<T: Pod>(
    from: *const T,
    from_stride: usize,
    to: *mut T,
    to_stride: usize,
    [rows, cols]: [usize; 2],
    turn: impl Fn(Square<T>) -> Square<T>,
) {
    // Strides are often powers of two, where few lines fit in the cache at once. So each block
    // reads whole cache lines and writes whole cache lines, and the array's rows are visited once.
    let side = (64 / size_of::<T>()).max(4);
    let (whole_rows, whole_cols) = (rows / side * side, cols / side * side);
    // SAFETY: every index is below `rows` and `cols`.
    unsafe {
        for long in 0..rows.max(cols) / side {
            for short in 0..rows.min(cols) / side {
                let (top, left) = if rows >= cols {
                    (long, short)
                } else {
                    (short, long)
                };
                let (top, left) = (top * side, left * side);
                for j in (0..side / 4).map(|j| left + 4 * j) {
                    for i in (0..side / 4).map(|i| top + 4 * i) {
                        let row = |k| *from.add((i + k) * from_stride + j).cast::<[T; 4]>();
                        let turned = turn([row(0), row(1), row(2), row(3)]);
                        for (k, &column) in turned.iter().enumerate() {
                            *to.add((j + k) * to_stride + i).cast() = column;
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
    }
}

/// Transposes a square of 8-byte entries in registers, which the compiler does not find itself.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn turn_wide<T: Pod>(simd: pulp::x86::V3, square: Square<T>) -> Square<T> {
    let ([a, b, c, d], avx) = (bytemuck::cast(square), simd.avx);
    let (even_top, odd_top) = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
    let (even_bottom, odd_bottom) = (avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
    bytemuck::cast([
        avx._mm256_permute2f128_pd::<0x20>(even_top, even_bottom),
        avx._mm256_permute2f128_pd::<0x20>(odd_top, odd_bottom),
        avx._mm256_permute2f128_pd::<0x31>(even_top, even_bottom),
        avx._mm256_permute2f128_pd::<0x31>(odd_top, odd_bottom),
    ])
}
