//! Spares matching pursuit most of its passes over a large matrix.
//!
//! One pass takes the products of several likely columns with all the others. A chosen column's
//! product, less those of the earlier directions, is then that of its own direction.

use super::columns::Columns;
use super::keep_largest;
use crate::linalg::vector::scale;
use crate::linalg::{MatRef, matrix};
use crate::{Result, Scalar};

/// The columns in one pass, which fill whole registers.
const AHEAD: usize = 16;
/// With less than this of a unit column outside the support's span, subtracting loses digits.
const LEAST_OUTSIDE: f64 = 0.5;

#[derive(Default)]
pub(super) struct Lookahead<W> {
    /// `Aᴴ` of some unit columns, each with its index.
    products: Vec<(usize, Vec<W>)>,
    /// `Aᴴ` of each direction so far.
    directions: Vec<W>,
}

impl<W: Scalar<Part = f64>> Lookahead<W> {
    /// Whether it is still accurate, and small, after a unit column with these coordinates.
    pub fn suits(a: &dyn Columns<W>, coordinates: &[W]) -> bool {
        let count = coordinates.len();
        coordinates[count - 1].real() >= LEAST_OUTSIDE && 5 * count <= a.rows()
    }

    /// `Aᴴ` of the direction that column `j` adds, given its coordinates and the others' gains.
    pub fn overlaps(
        &mut self,
        a: &dyn Columns<W>,
        j: usize,
        coordinates: &[W],
        gains: impl Iterator<Item = (f64, usize)>,
    ) -> Result<Vec<W>> {
        let position = |products: &[(usize, _)]| products.iter().position(|pair| pair.0 == j);
        if position(&self.products).is_none() {
            self.read(a, j, gains)?;
        }
        let position = position(&self.products).expect("the column has been read");
        let mut overlaps = self.products.swap_remove(position).1;
        let (known, mut earlier) = (coordinates.len() - 1, vec![W::zero(); a.cols()]);
        let directions = MatRef::from_column_major_slice(&self.directions, a.cols(), known);
        matrix::apply(directions, &coordinates[..known], &mut earlier);
        (overlaps.iter_mut().zip(earlier)).for_each(|(overlap, earlier)| *overlap -= earlier);
        scale(&mut overlaps, 1.0 / coordinates[known].real());
        self.directions.extend(&overlaps);
        Ok(overlaps)
    }

    /// Takes the products of column `j`, and of the likeliest that are not held yet.
    fn read(
        &mut self,
        a: &dyn Columns<W>,
        j: usize,
        gains: impl Iterator<Item = (f64, usize)>,
    ) -> Result<()> {
        let mut likely: Vec<_> = gains.collect();
        keep_largest(&mut likely, 4 * AHEAD);
        (self.products).retain(|held| likely.iter().any(|gain| gain.1 == held.0));
        likely.retain(|gain| self.products.iter().all(|held| held.0 != gain.1));
        keep_largest(&mut likely, AHEAD - 1);
        let indices: Vec<usize> = likely.iter().map(|gain| gain.1).chain([j]).collect();
        let products = a.correlate(&a.gather_unit(&indices)?);
        let products = products.chunks(a.cols()).map(<[W]>::to_vec);
        self.products.extend(indices.into_iter().zip(products));
        Ok(())
    }
}
