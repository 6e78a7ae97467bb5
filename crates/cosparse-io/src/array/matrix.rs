//! An array in the layout of its file.

use super::{Array, Triplets};
use crate::error::{Result, fault};
use crate::no_data;

/// An array in the layout of its file, so that a large matrix need not be copied.
#[derive(Clone, Debug)]
pub enum Matrix {
    /// Stored row by row.
    Dense(Array),
    /// Stored column by column: this is the transpose.
    Transposed(Array),
    /// Stored as its non-zero entries.
    Sparse(Triplets),
}

impl Matrix {
    /// The length of each axis, rows first.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Dense(array) => array.shape.clone(),
            Self::Transposed(array) => array.shape.iter().rev().copied().collect(),
            Self::Sparse(triplets) => triplets.shape.into(),
        }
    }

    /// The stored entries, in their order.
    pub fn values(&self) -> &Array {
        match self {
            Self::Dense(array) | Self::Transposed(array) => array,
            Self::Sparse(triplets) => &triplets.values,
        }
    }

    pub(crate) fn values_mut(&mut self) -> &mut Array {
        match self {
            Self::Dense(array) | Self::Transposed(array) => array,
            Self::Sparse(triplets) => &mut triplets.values,
        }
    }

    pub(crate) fn into_array(self) -> Result<Array> {
        match self {
            Self::Dense(array) => Ok(array),
            Self::Transposed(array) => Ok(array.transposed()),
            Self::Sparse(triplets) => triplets.to_dense(),
        }
    }

    pub(crate) fn check_finite(&self) -> Result<()> {
        self.refuse(self.values().values.first_not_finite(), "")?;
        self.refuse(
            no_data::first(self.values()),
            ", which marks a hole: `inpaint` fills it",
        )
    }

    pub(crate) fn check_no_infinity(&self) -> Result<()> {
        self.refuse(self.values().values.position(f64::is_infinite), "")
    }

    /// Names the position of the number at this index, if there is one.
    fn refuse(&self, index: Option<usize>, remark: &str) -> Result<()> {
        let array = self.values();
        let Some(index) = index else {
            return Ok(());
        };
        let mut entry = index / array.parts();
        let position = if let Self::Sparse(triplets) = self {
            vec![
                triplets.rows[entry] as usize,
                triplets.columns[entry] as usize,
            ]
        } else {
            let mut position = vec![];
            for side in array.shape.iter().rev() {
                position.push(entry % side);
                entry /= side;
            }
            if matches!(self, Self::Dense(_)) {
                position.reverse();
            }
            position
        };
        Err(fault!(
            "the entry at {position:?} is {}{remark}",
            array.values.get(index)
        ))
    }
}
