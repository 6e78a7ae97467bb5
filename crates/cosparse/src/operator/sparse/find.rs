//! Finds the sparse matrix behind an operator, if there is one to be had in a few products.
//!
//! The columns of a banded map that lie far apart share no row, so one product with a comb of them
//! shows them all (Curtis, Powell and Reid, 1974). A second, with weighted teeth, says which is which.

use super::Sparse;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{distance, largest, norm, rescaled};
use crate::runtime::check;
use crate::{Monitor, Operator, Result, Scalar};

/// A matrix is sparse if at most one entry in so many is non-zero.
const SPARSE: usize = 8;
/// The widest band, and the most entries, that are looked for.
const LIMITS: (usize, usize) = (512, 1 << 26);
/// An entry within so many rounding errors of the largest may be one.
const ROUNDING: f64 = 16.0;

impl<T: Scalar> Sparse<T> {
    /// A copy of `a`, if that is stored as a sparse matrix, has few non-zeros, or proves to be banded.
    pub(crate) fn find(a: &dyn Operator<T>, monitor: &dyn Monitor) -> Result<Option<Self>> {
        let (m, n) = (a.rows(), a.cols());
        if let Some(stored) = a.sparse_columns() {
            let (starts, rows, values) = (stored.starts, stored.rows, stored.values);
            return Self::from_columns(m, starts.to_vec(), rows.to_vec(), values.to_vec())
                .map(Some);
        }
        let Some(stored) = a.matrix() else {
            return Self::comb(a, monitor);
        };
        let (mut columns, mut count) = (Vec::new(), 0);
        for column in stored.col_iter() {
            let entries = (0u32..).zip(column.iter().copied());
            columns.push(Vec::from_iter(
                entries.filter(|(_, value)| *value != T::zero()),
            ));
            count += columns[columns.len() - 1].len();
            if count > m * (columns.len() + 8).min(n) / SPARSE {
                return Ok(None);
            }
        }
        Self::of_lists(m, columns).map(Some)
    }

    fn of_lists(height: usize, columns: Vec<Vec<(u32, T)>>) -> Result<Self> {
        let mut starts = vec![0];
        columns
            .iter()
            .for_each(|column| starts.push(starts[starts.len() - 1] + column.len()));
        let (rows, values) = columns.into_iter().flatten().unzip();
        Self::from_columns(height, starts, rows, values)
    }

    fn comb(a: &dyn Operator<T>, monitor: &dyn Monitor) -> Result<Option<Self>> {
        let (m, n) = (a.rows(), a.cols());
        let floor =
            |values: &[T]| ROUNDING * T::PRECISION * largest(values.iter().map(|&x| size(x)));
        let mut span = 0;
        for i in [m / 3, m / 2] {
            let impulse = Vec::from_iter((0..m).map(|k| T::of(f64::from(k == i))));
            let row = a.adjoint_image(&impulse)?;
            let least = floor(&row);
            let mut places = (0..n).filter(|&j| size(row[j]) > least);
            let first = places.next().unwrap_or(0);
            span = span.max(places.next_back().unwrap_or(first) + 1 - first);
        }
        // Rows at the edges may reach further, and rounding may hide the ends of these.
        let stride = span + span / 4 + 2;
        if span > LIMITS.0 || stride > n / 4 || stride * m > LIMITS.1 {
            return Ok(None);
        }
        let (teeth, mut columns) = (n / stride, vec![Vec::new(); n]);
        let start = |tooth: usize| tooth * n / teeth;
        for offset in 0..n.div_ceil(teeth) {
            check(monitor)?;
            let [mut plain, mut weighted] = [(); 2].map(|()| vec![T::zero(); n]);
            for tooth in (0..teeth).filter(|&tooth| start(tooth) + offset < start(tooth + 1)) {
                plain[start(tooth) + offset] = T::one();
                weighted[start(tooth) + offset] = T::of(tooth as f64 / teeth as f64);
            }
            let (values, marked) = (a.image(&plain)?, a.image(&weighted)?);
            let least = floor(&values);
            for i in (0..m).filter(|&i| size(values[i]) > least) {
                let ratio = marked[i].cast::<T::Wide>() / values[i].cast::<T::Wide>();
                let tooth = ((ratio.real_f64() * teeth as f64).round() as usize).min(teeth - 1);
                // Rounding can send a tiny entry far astray, and the band with it.
                let is_clear = size(values[i]) > least * teeth as f64 / 4.0;
                if is_clear && start(tooth) + offset < start(tooth + 1) {
                    columns[start(tooth) + offset].push((i as u32, values[i]));
                }
            }
        }
        let found = Self::of_lists(m, columns)?;
        let probe = gaussian(&mut generator(0), n);
        let (right, own) = (
            a.image(&probe)?,
            (&found as &dyn Operator<T>).image(&probe)?,
        );
        let [right, own] = [&right, &own].map(|image| rescaled::<T, T>(image, 1.0 / norm(&right)));
        let tolerance = (ROUNDING * T::PRECISION * n as f64).min(1e-4);
        Ok((distance(&right, &own) <= tolerance).then_some(found))
    }
}

fn size<T: Scalar>(value: T) -> f64 {
    value.real_f64().abs() + value.imag().real_f64().abs()
}
