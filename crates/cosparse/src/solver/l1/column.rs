//! A matrix's columns as sweeps read them: copied at unit norm, in single precision.

use std::ops::Range;

use crate::Scalar;
use crate::linalg::vector::{add_combination, add_scaled, dot, dots};
use crate::linalg::vectorized;
use crate::runtime::parallel;
use crate::solver::columns::Columns;

/// The columns in one thread's share.
pub(super) const SHARE: usize = 32;

/// A dense column, aligned and padded with zeros to whole cache lines.
pub(super) struct Padded<N> {
    storage: Vec<N>,
    range: Range<usize>,
}

impl<N: Scalar> Padded<N> {
    pub fn zeros(len: usize) -> Self {
        let line = 64 / size_of::<N>();
        let len = len.next_multiple_of(line);
        let storage = vec![N::zero(); len + line];
        let start = storage.as_ptr().align_offset(64).min(line);
        Self {
            storage,
            range: start..start + len,
        }
    }

    #[inline(always)]
    pub fn entries(&self) -> &[N] {
        &self.storage[self.range.clone()]
    }

    #[inline(always)]
    pub fn entries_mut(&mut self) -> &mut [N] {
        &mut self.storage[self.range.clone()]
    }
}

pub(super) enum Column<N> {
    Dense(Padded<N>),
    /// Rows and values, padded with zeros to whole fours, so that a loop has only one end to predict.
    Sparse(Vec<[(u32, N); 4]>),
}

impl<N: Scalar> Column<N> {
    pub fn dense(&self) -> Option<&[N]> {
        if let Self::Dense(column) = self {
            Some(column.entries())
        } else {
            None
        }
    }

    /// The number of entries that it holds, of so many rows.
    pub fn stored(&self, rows: usize) -> usize {
        match self {
            Self::Dense(_) => rows,
            Self::Sparse(fours) => rows.min(4 * fours.len()),
        }
    }

    /// Its adjoint times a padded vector.
    #[inline(always)]
    pub fn dot(&self, vector: &[N]) -> N {
        match self {
            Self::Dense(column) => dot(column.entries(), vector),
            Self::Sparse(fours) => {
                let term = |&(i, a): &(u32, N)| a.conjugate() * vector[i as usize];
                let mut sum = N::zero();
                for [a, b, c, d] in fours {
                    // Summing four terms apart shortens the chain of additions.
                    sum += (term(a) + term(b)) + (term(c) + term(d));
                }
                sum
            }
        }
    }

    /// Its squared norm.
    pub fn energy(&self) -> N::Part {
        match self {
            Self::Dense(column) => dot(column.entries(), column.entries()).real(),
            Self::Sparse(fours) => {
                let energy = |four: &[(u32, N); 4]| -> N::Part {
                    four.iter().map(|entry| entry.1.modulus_sq()).sum()
                };
                fours.iter().map(energy).sum()
            }
        }
    }

    /// Adds a multiple of it to a padded vector.
    #[inline(always)]
    pub fn add_to(&self, vector: &mut [N], factor: N) {
        match self {
            Self::Dense(column) => add_scaled(vector, factor, column.entries()),
            Self::Sparse(fours) => {
                for four in fours {
                    for &(i, a) in four {
                        vector[i as usize] += a * factor;
                    }
                }
            }
        }
    }

    /// Becomes another column, of the same kind, with each row times its factor.
    pub fn set_weighted(&mut self, source: &Self, factors: &[N::Part]) {
        match (&mut *self, source) {
            (Self::Dense(out), Self::Dense(source)) => vectorized(
                #[inline(always)]
                || {
                    let pairs = source.entries().iter().zip(factors);
                    (out.entries_mut().iter_mut().zip(pairs))
                        .for_each(|(out, (a, &factor))| *out = a.scaled(factor));
                },
            ),
            (Self::Sparse(out), Self::Sparse(source)) => {
                out.clone_from(source);
                for four in out {
                    for (i, a) in four {
                        *a = a.scaled(factors[*i as usize]);
                    }
                }
            }
            _ => unreachable!("a matrix's columns are all of one kind"),
        }
    }

    /// Room for a column of the same kind.
    pub fn blank(&self) -> Self {
        match self {
            Self::Dense(column) => Self::Dense(Padded::zeros(column.entries().len())),
            Self::Sparse(_) => Self::Sparse(Vec::new()),
        }
    }
}

/// Four dense columns, which are faster together than in turn.
#[inline(always)]
fn quartet<N: Scalar>(columns: &[Column<N>]) -> Option<[&[N]; 4]> {
    let [a, b, c, d] = columns else { return None };
    Some([a.dense()?, b.dense()?, c.dense()?, d.dense()?])
}

/// [`Column::dot`] of each column.
#[inline]
pub(super) fn correlate<N: Scalar>(columns: &[Column<N>], vector: &[N], out: &mut [N]) {
    for (columns, out) in columns.chunks(4).zip(out.chunks_mut(4)) {
        match quartet(columns) {
            Some(columns) => out[..4].copy_from_slice(&dots(columns, vector)),
            None => (out.iter_mut().zip(columns)).for_each(|(out, a)| *out = a.dot(vector)),
        }
    }
}

/// [`Column::add_to`] of each column.
#[inline]
pub(super) fn combine<N: Scalar>(columns: &[Column<N>], factors: &[N], vector: &mut [N]) {
    for (columns, factors) in columns.chunks(4).zip(factors.chunks(4)) {
        match (quartet(columns), factors.first_chunk()) {
            (Some(columns), Some(&factors)) if !factors.contains(&N::zero()) => {
                add_combination(vector, factors, columns)
            }
            _ => (columns.iter().zip(factors))
                .filter(|(_, factor)| **factor != N::zero())
                .for_each(|(column, &factor)| column.add_to(vector, factor)),
        }
    }
}

/// Copies of some non-zero columns.
pub(super) fn gather<W: Scalar<Part = f64>>(
    a: &dyn Columns<W>,
    indices: &[usize],
) -> impl Iterator<Item = Column<W::Narrow>> + use<W> {
    let shares: Vec<&[usize]> = indices.chunks(SHARE).collect();
    let cost = 3 * indices.len() * a.rows();
    let gathered = parallel::map(cost, shares.len(), |share| gather_share(a, shares[share]));
    gathered.into_iter().flatten()
}

fn gather_share<W: Scalar<Part = f64>>(
    a: &dyn Columns<W>,
    indices: &[usize],
) -> Vec<Column<W::Narrow>> {
    let sparse = |&j: &usize| {
        let ((rows, values), size) = (a.sparse_column(j)?, a.norms()?[j]);
        let mut fours = vec![[(0, W::Narrow::default()); 4]; rows.len().div_ceil(4)];
        for (k, entry) in fours.as_flattened_mut().iter_mut().enumerate() {
            match values.get(k) {
                Some(value) => *entry = (rows[k], value.scaled(1.0 / size).cast()),
                // Updates of a row that all columns shared would wait for each other.
                None => entry.0 = rows[k % rows.len()],
            }
        }
        Some(Column::Sparse(fours))
    };
    if let Some(columns) = indices.iter().map(sparse).collect() {
        return columns;
    }
    let mut columns: Vec<_> = indices.iter().map(|_| Padded::zeros(a.rows())).collect();
    a.copy_narrow(
        indices,
        &mut columns
            .iter_mut()
            .map(Padded::entries_mut)
            .collect::<Vec<_>>(),
    );
    columns.into_iter().map(Column::Dense).collect()
}
