//! The columns of a sparse matrix, and their inner products with a vector.

use crate::Scalar;
use crate::linalg::vectorized;
use crate::operator::SparseColumns;
use crate::operator::kernel::grid::SHARE;
use crate::runtime::parallel;

/// The most columns in one thread's share.
const MOST_COLUMNS: usize = 1024;
/// In a column this long, a mispredicted end no longer matters.
const LONG: usize = 48;

#[derive(Clone, Debug)]
pub struct Lines<T> {
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<T>,
    /// Every row is below this.
    height: usize,
    /// The columns in one thread's share.
    share: usize,
    /// Each share's columns by their length, so that the processor can tell where each one ends.
    order: Vec<u16>,
}

impl<T: Scalar> Lines<T> {
    pub fn new(starts: Vec<usize>, rows: Vec<u32>, values: Vec<T>) -> Self {
        let count = starts.len() - 1;
        let share = (SHARE * count / rows.len().max(1)).clamp(1, MOST_COLUMNS);
        let mut order: Vec<u16> = (0..count).map(|j| (j % share) as u16).collect();
        for (order, first) in order.chunks_mut(share).zip((0..).step_by(share)) {
            let starts = &starts[first..];
            order.sort_by_key(|&j| (starts[j as usize + 1] - starts[j as usize]).min(LONG));
        }
        Self {
            height: vectorized(
                #[inline(always)]
                || {
                    rows.iter()
                        .copied()
                        .max()
                        .map_or(0, |last| last as usize + 1)
                },
            ),
            starts,
            rows,
            values,
            share,
            order,
        }
    }

    pub fn view(&self) -> SparseColumns<'_, T> {
        SparseColumns {
            starts: &self.starts,
            rows: &self.rows,
            values: &self.values,
        }
    }

    /// The columns of the conjugate transpose, if these have `height` rows.
    pub fn adjoint(&self, height: usize) -> Self {
        let mut starts = vec![0; height + 1];
        self.rows.iter().for_each(|&i| starts[i as usize + 1] += 1);
        (0..height).for_each(|i| starts[i + 1] += starts[i]);
        let (mut next, len) = (starts.clone(), self.rows.len());
        let (mut columns, mut values) = (vec![0; len], vec![T::zero(); len]);
        for j in 0..self.order.len() {
            let (rows, entries) = self.view().column(j);
            for (&row, entry) in rows.iter().zip(entries) {
                let place = &mut next[row as usize];
                (columns[*place], values[*place]) = (j as u32, entry.conjugate());
                *place += 1;
            }
        }
        Self::new(starts, columns, values)
    }

    /// `out = Aᴴ y`.
    pub fn correlate(&self, y: &[T], out: &mut [T]) {
        let shares = (out
            .chunks_mut(self.share)
            .zip(self.order.chunks(self.share)))
        .enumerate();
        assert!(y.len() >= self.height);
        let cost = 8 * (self.rows.len() + self.order.len());
        parallel::for_each(cost, shares, |(index, (out, order))| {
            let view = SparseColumns {
                starts: &self.starts[index * self.share..],
                ..self.view()
            };
            for &j in order {
                // SAFETY: every row is below `height`, and `y` is no shorter.
                out[j as usize] = unsafe { inner_product(view.column(j as usize), y) };
            }
        });
    }
}

/// The check of each index would cost a quarter of the time.
///
/// # Safety
///
/// Every row must be an index of `y`.
#[inline(always)]
unsafe fn inner_product<T: Scalar>((rows, values): (&[u32], &[T]), y: &[T]) -> T {
    // `y` times the values' real parts, and times their imaginary ones: neither needs a shuffle.
    let add = |sums: &mut [T; 2], row: u32, value: T| {
        // SAFETY: the caller vouches for the rows.
        let entry = unsafe { *y.get_unchecked(row as usize) };
        sums[0] += entry.scaled(value.real());
        if T::IS_COMPLEX {
            sums[1] += entry.scaled(value.imag());
        }
    };
    let ((rows, last_row), (values, last_value)) = (rows.as_chunks::<2>(), values.as_chunks::<2>());
    let (mut even, mut odd) = ([T::zero(); 2], [T::zero(); 2]);
    for (rows, values) in rows.iter().zip(values) {
        add(&mut even, rows[0], values[0]);
        add(&mut odd, rows[1], values[1]);
    }
    if let ([row], [value]) = (last_row, last_value) {
        add(&mut even, *row, *value);
    }
    let (straight, turned) = (even[0] + odd[0], even[1] + odd[1]);
    match T::IS_COMPLEX {
        true => straight + T::from_parts(turned.imag(), -turned.real()),
        false => straight,
    }
}
