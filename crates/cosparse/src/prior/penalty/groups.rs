//! A partition of the unknowns into groups, which are zero or not together.
//!
//! Source: Yuan and Lin, "Model selection and estimation in regression with grouped variables", 2006.

use crate::Scalar;
use crate::linalg::vectorized;

/// Groups of a matrix's columns. Of several signals, one after the other, a group holds the same
/// entries in each.
pub struct Groups {
    columns: usize,
    /// Each column's group; empty if each is alone.
    labels: Vec<usize>,
    /// The columns in the order of their groups, and where each group starts among them.
    members: Vec<usize>,
    starts: Vec<usize>,
}

impl Groups {
    /// Columns with equal labels form a group. Without labels each column is one.
    pub fn new(columns: usize, given: Option<&[i64]>) -> Self {
        let given = given.unwrap_or_default();
        let mut members: Vec<usize> = (0..given.len()).collect();
        members.sort_by_key(|&j| given[j]);
        let (mut labels, mut starts) = (vec![0; given.len()], vec![0]);
        for run in members.chunk_by(|&i, &j| given[i] == given[j]) {
            run.iter().for_each(|&j| labels[j] = starts.len() - 1);
            starts.push(starts[starts.len() - 1] + run.len());
        }
        Self {
            columns,
            labels,
            members,
            starts,
        }
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn count(&self) -> usize {
        match self.labels.is_empty() {
            true => self.columns,
            false => self.starts.len() - 1,
        }
    }

    /// The group of an entry.
    #[inline]
    pub fn of(&self, entry: usize) -> usize {
        let column = entry % self.columns;
        self.labels.get(column).copied().unwrap_or(column)
    }

    /// A group's columns, rising.
    pub fn members(&self, group: usize) -> impl ExactSizeIterator<Item = usize> {
        let places = match self.labels.is_empty() {
            true => group..group + 1,
            false => self.starts[group]..self.starts[group + 1],
        };
        places.map(|place| self.members.get(place).copied().unwrap_or(place))
    }

    /// Each group's first column's value.
    pub fn firsts<R: Scalar>(&self, values: &[R]) -> Vec<f64> {
        let starts = &self.starts[..self.starts.len() - 1];
        match self.labels.is_empty() {
            true => values[..self.columns]
                .iter()
                .map(|v| v.real_f64())
                .collect(),
            false => (starts.iter().map(|&at| values[self.members[at]].real_f64())).collect(),
        }
    }

    /// The Euclidean length of each group, for data near unit scale; or that of its positive part.
    #[inline(never)]
    pub fn lengths<T: Scalar>(&self, x: &[T], positive_part: bool) -> Vec<f64> {
        let least = if positive_part { 0.0 } else { f64::MIN };
        let mut squares = vec![0.0; self.columns];
        vectorized(
            #[inline(always)]
            move || {
                for signal in x.chunks(self.columns) {
                    for (square, value) in squares.iter_mut().zip(signal) {
                        let (real, imaginary) = (value.real_f64(), value.imag().real_f64());
                        *square += real.max(least).powi(2) + imaginary.powi(2);
                    }
                }
                if !self.labels.is_empty() {
                    let mut sums = vec![0.0; self.count()];
                    (self.labels.iter().zip(squares)).for_each(|(&g, square)| sums[g] += square);
                    squares = sums;
                }
                squares.iter_mut().for_each(|sum| *sum = sum.sqrt());
                squares
            },
        )
    }
}
