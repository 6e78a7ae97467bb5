//! NumPy arrays as a set of signals, without a copy.

use cosparse::model::{Grid, Samples, Signals};
use numpy::{Element, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Buffer, flags};

type Array<'py> = Bound<'py, PyUntypedArray>;

/// Python's `Signals`.
#[derive(FromPyObject)]
pub struct SignalsArgument<'py> {
    /// C-contiguous samples, their mask, and whether they are the transpose of what is meant.
    grids: Vec<(Array<'py>, Option<Array<'py>>, bool)>,
    patch_shape: Option<Vec<usize>>,
    remove_mean: bool,
}

/// The same, readable without the GIL.
pub struct HeldSignals {
    grids: Vec<HeldGrid>,
    patch_shape: Option<Vec<usize>>,
    remove_mean: bool,
}

struct HeldGrid {
    samples: Box<dyn HeldSamples>,
    missing: Vec<bool>,
    shape: Vec<usize>,
    transposed: bool,
}

trait HeldSamples: Send + Sync {
    fn view(&self) -> Samples<'_>;
}

impl<T: Element + Sync> HeldSamples for Buffer<T>
where
    for<'a> &'a [T]: Into<Samples<'a>>,
{
    fn view(&self) -> Samples<'_> {
        self.as_ref().into()
    }
}

impl SignalsArgument<'_> {
    pub fn hold(self) -> PyResult<HeldSignals> {
        let grids = self.grids.iter().map(|(array, missing, transposed)| {
            let samples: Box<dyn HeldSamples> = match array.dtype().char() {
                b'B' => Box::new(Buffer::<u8>::new(array)?),
                b'H' => Box::new(Buffer::<u16>::new(array)?),
                b'h' => Box::new(Buffer::<i16>::new(array)?),
                b'f' => Box::new(Buffer::<f32>::new(array)?),
                _ => Box::new(Buffer::<f64>::new(array)?),
            };
            let mut shape = array.shape().to_vec();
            if *transposed {
                shape.reverse();
            }
            Ok(HeldGrid {
                samples,
                missing: missing.as_ref().map_or(Ok(vec![]), flags)?,
                shape,
                transposed: *transposed,
            })
        });
        Ok(HeldSignals {
            grids: grids.collect::<PyResult<_>>()?,
            patch_shape: self.patch_shape,
            remove_mean: self.remove_mean,
        })
    }
}

impl HeldSignals {
    pub fn grids(&self) -> Vec<Grid<'_>> {
        self.grids.iter().map(HeldGrid::view).collect()
    }

    pub fn view(&self) -> cosparse::Result<Signals<'_>> {
        let signals = match (&self.patch_shape, &self.grids[..]) {
            (None, [table]) => Signals::rows(table.view()),
            (shape, _) => Signals::patches(self.grids(), shape.as_deref().unwrap_or_default()),
        };
        Ok(signals?.remove_means(self.remove_mean))
    }
}

impl HeldGrid {
    fn view(&self) -> Grid<'_> {
        let grid = Grid::new(self.samples.view(), &self.shape).with_missing(&self.missing);
        if self.transposed {
            grid.column_major()
        } else {
            grid
        }
    }
}
