//! Training data from files: signals in rows, or images and recordings to cut into patches.

use std::path::PathBuf;

use cosparse::Scalar;
use cosparse::model::{Grid, Signals};
use cosparse_io::{Array, Holes, Medium, shape_text};

use crate::failure::{Result, failure};
use crate::input::ColumnArguments;
use crate::summary::Summary;

/// The side of a patch along one axis, and along several.
const PATCH_SIDES: [usize; 2] = [64, 8];

/// What a trainer can use.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub allows_holes: bool,
    /// Otherwise an array's channels are averaged.
    pub keeps_colour: bool,
}

pub struct Examples {
    paths: Vec<PathBuf>,
    arrays: Vec<Array>,
    /// For each array, which samples are NaN; empty if none is.
    holes: Vec<Vec<bool>>,
}

impl Examples {
    pub fn read(
        paths: Vec<PathBuf>,
        columns: &ColumnArguments,
        Reading {
            allows_holes,
            keeps_colour,
        }: Reading,
        summary: &mut Summary,
    ) -> Result<Self> {
        let holes = if allows_holes {
            Holes::Finite
        } else {
            Holes::Refused
        };
        let mut arrays = Vec::new();
        for path in &paths {
            let mut array = columns.read(path, holes, summary)?;
            if array.is_complex() {
                return Err(failure!("models are learned from real numbers only").about(path));
            }
            if !keeps_colour || !matches!(array.shape(), [_, _, 3 | 4]) {
                array.mix_channels();
            }
            arrays.push(array.squeezed());
        }
        Ok(Self {
            paths,
            arrays,
            holes: vec![],
        })
    }

    /// Each array, whole.
    pub fn grids(&mut self) -> Vec<Grid<'_>> {
        self.holes = self
            .arrays
            .iter()
            .map(|array| array.holes().unwrap_or_default())
            .collect();
        let pairs = self.arrays.iter().zip(&self.holes);
        (pairs.map(|(array, holes)| array.grid().with_missing(holes))).collect()
    }

    /// Unless a patch size is given, the rows of bare two-axis arrays are the signals.
    pub fn signals(&mut self, patch_size: Option<&[usize]>) -> Result<Signals<'_>> {
        let is_table =
            |array: &Array| array.metadata.medium == Medium::Numbers && array.shape().len() == 2;
        if patch_size.is_none() && self.arrays.iter().all(is_table) {
            self.stack_rows()?;
            return Ok(Signals::rows(self.grids().remove(0))?);
        }
        let axes = self
            .arrays
            .iter()
            .map(|array| array.shape().len())
            .max()
            .unwrap_or(1)
            .min(2);
        let patch_shape = match patch_size {
            None => vec![PATCH_SIDES[axes - 1]; axes],
            Some(&[side]) => vec![side; axes],
            Some(sides) => sides.to_vec(),
        };
        self.require_axes(patch_shape.len())?;
        Ok(Signals::patches(self.grids(), &patch_shape)?)
    }

    pub fn require_axes(&self, least: usize) -> Result<()> {
        self.require_each(|shape| shape.len() >= least, &format!("{least} axes"))
    }

    fn stack_rows(&mut self) -> Result<()> {
        let width = self.arrays[0].shape()[1];
        self.require_each(|shape| shape[1] == width, &format!("rows of {width}"))?;
        if self.arrays.len() > 1 {
            let stack = if self.arrays.iter().all(Array::is_single_float) {
                stacked::<f32>
            } else {
                stacked::<f64>
            };
            self.arrays = vec![stack(std::mem::take(&mut self.arrays), width)];
        }
        Ok(())
    }

    fn require_each(&self, fits: impl Fn(&[usize]) -> bool, need: &str) -> Result<()> {
        match self
            .arrays
            .iter()
            .zip(&self.paths)
            .find(|(array, _)| !fits(array.shape()))
        {
            Some((array, path)) => Err(failure!(
                "its shape is {}, but {need} are needed",
                shape_text(array.shape())
            )
            .about(path)),
            None => Ok(()),
        }
    }
}

fn stacked<T: Scalar>(tables: Vec<Array>, width: usize) -> Array {
    let mut rows = Vec::new();
    for mut table in tables {
        rows.extend_from_slice(table.entries::<T>());
    }
    Array::new(&[rows.len() / width, width], &rows)
}
