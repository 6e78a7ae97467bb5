//! A QR factorisation that gains and loses columns.

use super::factor::{cholesky, solve_lower};
use super::vector::{add_scaled, dot, norm, scale};
use super::{Mat, MatMut, MatRef, Scalar, matrix, vectorized};

/// A unit column this close to the span of the others counts as dependent on them.
const DEPENDENT: f64 = 1e-13;
/// Orthogonalise again once less than this is left of a unit column.
const CANCELLED: f64 = 0.2;

/// `Q R`, for independent columns of unit norm.
pub(crate) struct Qr<T> {
    rows: usize,
    q: Vec<T>,
    /// Column `j` holds its `j + 1` upper entries.
    r: Vec<Vec<T>>,
}

impl<T: Scalar> Qr<T> {
    pub fn new(rows: usize) -> Self {
        Self {
            rows,
            q: Vec::new(),
            r: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.r.len()
    }

    fn q(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.q, self.rows, self.len())
    }

    /// The last column of `Q`.
    pub fn newest(&self) -> &[T] {
        &self.q[self.q.len() - self.rows..]
    }

    /// The last column of `R`.
    pub fn newest_coordinates(&self) -> &[T] {
        &self.r[self.r.len() - 1]
    }

    /// `Qᴴ v`.
    pub fn coordinates(&self, v: &[T]) -> Vec<T> {
        let mut coordinates = vec![T::zero(); self.len()];
        matrix::adjoint(self.q(), v, &mut coordinates);
        coordinates
    }

    /// `v += factor Q coordinates`.
    pub fn add_to(&self, v: &mut [T], factor: f64, coordinates: &[T]) {
        let mut combination = vec![T::zero(); self.rows];
        matrix::apply(self.q(), coordinates, &mut combination);
        add_scaled(v, T::of(factor), &combination);
    }

    /// `v = R⁻¹ v`.
    pub fn solve(&self, v: &mut [T]) {
        for (j, column) in self.r.iter().enumerate().rev() {
            v[j] /= column[j];
            let value = v[j];
            add_scaled(&mut v[..j], -value, &column[..j]);
        }
    }

    /// Appends a unit column. A dependent one is refused, and its coordinates come back.
    pub fn push(&mut self, column: &[T]) -> Result<(), Vec<T>> {
        let mut coordinates = self.coordinates(column);
        if self.len() == self.rows {
            return Err(coordinates);
        }
        let mut rest = column.to_vec();
        self.add_to(&mut rest, -1.0, &coordinates);
        let (mut before, mut size) = (1.0, norm(&rest));
        while size < CANCELLED * before && size > DEPENDENT {
            let correction = self.coordinates(&rest);
            self.add_to(&mut rest, -1.0, &correction);
            add_scaled(&mut coordinates, T::one(), &correction);
            (before, size) = (size, norm(&rest));
        }
        if size <= DEPENDENT {
            return Err(coordinates);
        }
        scale(&mut rest, 1.0 / size);
        coordinates.push(T::of(size));
        self.q.extend(rest);
        self.r.push(coordinates);
        Ok(())
    }
}

impl Qr<f64> {
    /// `v = R⁻ᵀ v`, of which the first entries are `known` already.
    pub fn solve_transposed(&self, v: &mut [f64], known: usize) {
        for (j, column) in self.r.iter().enumerate().skip(known) {
            v[j] = (v[j] - dot(&column[..j], &v[..j])) / column[j];
        }
    }

    /// Reverses the sign of column `j`.
    pub fn negate(&mut self, j: usize) {
        scale(&mut self.r[j], -1.0);
    }

    /// Appends unit columns with matrix products, unless they are nearly dependent.
    pub fn try_extend(&mut self, columns: &[f64]) -> bool {
        let (known, count) = (self.len(), columns.len() / self.rows);
        if known + count > self.rows {
            return false;
        }
        let mut entries = columns.to_vec();
        let mut block = MatMut::from_column_major_slice_mut(&mut entries, self.rows, count);
        let Some((mut above, mut corner)) = self.orthonormalise(block.as_mut()) else {
            return false;
        };
        if (0..count).any(|j| corner[(j, j)] < CANCELLED) {
            let Some((more, factor)) = self.orthonormalise(block) else {
                return false;
            };
            matrix::add_product(above.as_mut(), 1.0, more.as_ref(), corner.as_ref());
            let first = corner.clone();
            matrix::multiply(corner.as_mut(), factor.as_ref(), first.as_ref());
        }
        self.q.extend(entries);
        let column = |j| [above.col_as_slice(j), &corner.col_as_slice(j)[..=j]].concat();
        self.r.extend((0..count).map(column));
        true
    }

    /// One pass of block Gram-Schmidt: the old block is `Q above + block corner`.
    fn orthonormalise(&self, mut block: MatMut<'_, f64>) -> Option<(Mat<f64>, Mat<f64>)> {
        let count = block.ncols();
        let (mut above, mut gram) = (Mat::zeros(self.len(), count), Mat::zeros(count, count));
        matrix::multiply(above.as_mut(), self.q().transpose(), block.as_ref());
        matrix::add_product(block.as_mut(), -1.0, self.q(), above.as_ref());
        matrix::multiply(gram.as_mut(), block.as_ref().transpose(), block.as_ref());
        if !cholesky(gram.as_mut()) || (0..count).any(|j| gram[(j, j)] < 1e-5) {
            return None;
        }
        solve_lower(gram.as_ref(), block.transpose_mut());
        let corner = Mat::from_fn(count, count, |i, j| if i <= j { gram[(j, i)] } else { 0.0 });
        Some((above, corner))
    }

    /// Removes column `j`, and appends the dependent column that has these coordinates.
    pub fn replace(&mut self, j: usize, mut coordinates: Vec<f64>) {
        let rotations = self.rotate_out(j);
        rotate(&mut coordinates[j..], &rotations);
        self.r.push(coordinates);
    }

    /// Removes column `j`.
    pub fn remove(&mut self, j: usize) {
        self.rotate_out(j);
        self.q.truncate(self.rows * self.r.len());
    }

    /// Takes column `j` out of `R`, which plane rotations make triangular again; the later it
    /// stands, the fewer they are.
    fn rotate_out(&mut self, j: usize) -> Vec<(f64, f64)> {
        self.r.remove(j);
        let mut rotations: Vec<(f64, f64)> = Vec::with_capacity(self.len() - j);
        for column in &mut self.r[j..] {
            rotate(&mut column[j..], &rotations);
            let last = column.len() - 2;
            let (carried, below) = (column[last], column[last + 1]);
            let size = (carried * carried + below * below).sqrt();
            rotations.push((carried / size, below / size));
            column[last] = size;
            column.pop();
        }
        let (rows, q) = (self.rows, &mut self.q);
        vectorized(
            #[inline(always)]
            || {
                for (i, &(cosine, sine)) in (j..).zip(&rotations) {
                    let (left, right) = q[i * rows..][..2 * rows].split_at_mut(rows);
                    for (a, b) in left.iter_mut().zip(right) {
                        (*a, *b) = (cosine * *a + sine * *b, cosine * *b - sine * *a);
                    }
                }
            },
        );
        rotations
    }
}

/// Applies each rotation to the next pair of entries.
fn rotate(column: &mut [f64], rotations: &[(f64, f64)]) {
    let mut carried = column[0];
    for (i, &(cosine, sine)) in rotations.iter().enumerate() {
        column[i] = cosine * carried + sine * column[i + 1];
        carried = cosine * column[i + 1] - sine * carried;
    }
    column[rotations.len()] = carried;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::testing::assert_close;

    fn unit(mut column: Vec<f64>) -> Vec<f64> {
        let size = norm(&column);
        scale(&mut column, 1.0 / size);
        column
    }

    /// The sum of some columns, with the amounts 1, 2, 3, …
    fn mixed(columns: &[Vec<f64>]) -> Vec<f64> {
        let entry = |i: usize| {
            (columns.iter().zip(1..))
                .map(|(c, k)| c[i] * f64::from(k))
                .sum()
        };
        (0..columns[0].len()).map(entry).collect()
    }

    #[test]
    fn it_solves_least_squares_as_columns_come_and_go() {
        let draw = |seed| unit(gaussian(&mut generator(seed), 9));
        let (mut columns, mut factor): (Vec<_>, _) = ((0..5).map(draw).collect(), Qr::new(9));
        assert!(factor.push(&columns[0]).is_ok() && factor.try_extend(&columns[1..].concat()));
        factor.remove(1);
        columns.remove(1);

        let dependent = unit(mixed(&columns));
        let coordinates = factor.push(&dependent).unwrap_err();
        factor.replace(0, coordinates);
        columns.remove(0);
        columns.push(dependent);

        let mut amounts = factor.coordinates(&mixed(&columns));
        factor.solve(&mut amounts);
        assert_close(&amounts, &[1.0, 2.0, 3.0, 4.0], 1e-12);
    }
}
