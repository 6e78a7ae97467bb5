//! What was measured: a matrix or Fourier samples, and how the measurements fit them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use cosparse::operator::{Dense, Fourier};
use cosparse::{Operator, Scalar, c32, mri};
use cosparse_io::kspace::has_coils;
use cosparse_io::{Array, Holes, Matrix, shape_text};

use crate::failure::{Result, failure, require};
use crate::input::{ColumnArguments, read_shared};
use crate::options::Shape;
use crate::progress::Bar;
use crate::summary::Summary;

#[derive(clap::Args)]
pub struct SensingArguments {
    /// The matrix A, dense or sparse, with a row for each measurement
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// The signal's shape, such as 64x48, if it is not a vector; --matrix takes it row by row
    #[arg(long, conflicts_with_all = ["fourier", "target"])]
    shape: Option<Shape>,
    /// A mask of the signal's shape, not zero where its orthonormal Fourier transform was sampled;
    /// FILE holds those samples, or the full grid
    #[arg(long, value_name = "MASK")]
    fourier: Option<PathBuf>,
    /// The zero frequency and the signal's origin are in the middle of the grid, not at its start
    #[arg(long, conflicts_with_all = ["matrix", "target"])]
    centered: bool,
    /// Coil sensitivity maps; coils are the first or the last axis, here and in FILE
    #[arg(long, value_name = "FILE", conflicts_with_all = ["matrix", "target"])]
    coils: Option<PathBuf>,
}

impl SensingArguments {
    pub fn files(&self) -> Vec<Option<&Path>> {
        [&self.matrix, &self.fourier, &self.coils]
            .map(Option::as_deref)
            .into()
    }
}

pub enum Sensing {
    Matrix {
        matrix: Matrix,
        size: [usize; 2],
        shape: Vec<usize>,
    },
    Fourier {
        shape: Vec<usize>,
        keep: Vec<bool>,
        centered: bool,
        /// One map after another.
        coils: Option<Array>,
        /// If not, each input that has coils brings its own maps.
        has_given_maps: bool,
    },
}

impl Sensing {
    pub fn read(arguments: &SensingArguments, notes: &mut Summary) -> Result<Self> {
        match (&arguments.matrix, &arguments.fourier) {
            (Some(path), _) => {
                Self::matrix(path, arguments, notes).map_err(|failure| failure.about(path))
            }
            (_, Some(path)) => {
                Self::fourier(path, arguments, notes).map_err(|failure| failure.about(path))
            }
            _ => Err(failure!("give --matrix or --fourier")),
        }
    }

    fn matrix(path: &Path, arguments: &SensingArguments, notes: &mut Summary) -> Result<Self> {
        let matrix = cosparse_io::read_matrix(path)?;
        notes.notes_on(path, matrix.values().table_notes(None));
        let size = match matrix.shape()[..] {
            [rows] => [rows, 1],
            [rows, cols] => [rows, cols],
            ref other => {
                return Err(failure!(
                    "a matrix has two axes, but this is {}",
                    shape_text(other)
                ));
            }
        };
        let shape = arguments
            .shape
            .clone()
            .map_or(vec![size[1]], |shape| shape.0);
        require!(
            shape
                .iter()
                .try_fold(1, |size: usize, &side| size.checked_mul(side))
                == Some(size[1]),
            "the matrix has {} columns, which do not fill --shape {}",
            size[1],
            shape_text(&shape)
        );
        Ok(Self::Matrix {
            matrix,
            size,
            shape,
        })
    }

    fn fourier(path: &Path, arguments: &SensingArguments, notes: &mut Summary) -> Result<Self> {
        let (shape, keep) = read_shared(path, cosparse_io::read_mask, notes)?
            .squeezed()
            .to_mask();
        require!(keep.contains(&true), "the mask keeps no sample");
        let read_coils = |path: &Path| {
            let maps = read_shared(path, cosparse_io::read, notes)?.squeezed();
            let (found, grid) = (shape_text(maps.shape()), shape_text(&shape));
            let maps = coils_first(maps, &shape);
            match maps.shape().strip_suffix(&shape[..]) {
                Some([] | [_]) => Ok(maps),
                _ => Err(failure!("its shape is {found}, but each map must be {grid}").about(path)),
            }
        };
        let coils = arguments.coils.as_deref().map(read_coils).transpose()?;
        Ok(Self::Fourier {
            shape,
            keep,
            centered: arguments.centered,
            has_given_maps: coils.is_some(),
            coils,
        })
    }

    pub fn signal_shape(&self) -> Vec<usize> {
        let (Self::Matrix { shape, .. } | Self::Fourier { shape, .. }) = self;
        shape.clone()
    }

    pub fn is_complex(&self) -> bool {
        !matches!(self, Self::Matrix { matrix, .. } if !matrix.values().is_complex())
    }

    /// Whether the files hold nothing that calls for double precision.
    pub fn allows_single(&self) -> bool {
        match self {
            Self::Matrix { matrix, .. } => matrix.values().is_single_float(),
            Self::Fourier { coils, .. } => coils.as_ref().is_none_or(Array::is_single_float),
        }
    }

    /// The measurements in a file, as an array with a column for each problem.
    pub fn read_measurements(
        &mut self,
        path: &Path,
        columns: &ColumnArguments,
        summary: &mut Summary,
    ) -> Result<Array> {
        match self {
            &mut Self::Matrix {
                size: [rows, cols], ..
            } => {
                let y = columns.read(path, Holes::Refused, summary)?.squeezed();
                require!(
                    holds_problems(y.shape(), &[rows]),
                    "its shape is {}, but the {rows}×{cols} matrix makes {rows} measurements",
                    shape_text(y.shape())
                );
                Ok(in_columns(y, rows))
            }
            Self::Fourier {
                shape,
                keep,
                centered,
                coils,
                has_given_maps,
            } => {
                // What was not sampled may be NaN.
                let y = columns.read(path, Holes::Any, summary)?.squeezed();
                if !*has_given_maps {
                    let estimate = || estimated_maps(&y, shape, keep, *centered);
                    *coils = has_coils(path, &y).then(estimate).transpose()?;
                    let is_stack = shape.len() > 1
                        && y.shape()
                            .split_last()
                            .is_some_and(|(_, grid)| grid == shape);
                    let note = match coils {
                        Some(_) => Some("the coils' maps were estimated"),
                        None => is_stack.then_some(
                            "its last axis is taken for separate images; if it holds coils, give --coils or use `cosparse mri`",
                        ),
                    };
                    summary.notes_on(path, note.map(String::from));
                }
                let count = coils
                    .as_ref()
                    .map(|maps| maps.size() / keep.len())
                    .filter(|&count| count > 1);
                kept_samples(y, shape, keep, count)
            }
        }
    }

    pub fn operator<T: Scalar>(&mut self) -> Result<Box<dyn Operator<T> + '_>> {
        Ok(match self {
            &mut Self::Matrix {
                ref mut matrix,
                size: [rows, cols],
                ..
            } => match matrix {
                Matrix::Dense(array) => {
                    Box::new(Dense::row_major(rows, cols, entries::<T>(array))?)
                }
                Matrix::Transposed(array) => {
                    Box::new(Dense::column_major(rows, cols, entries::<T>(array))?)
                }
                Matrix::Sparse(triplets) => Box::new(triplets.to_operator::<T>()?),
            },
            Self::Fourier {
                shape,
                keep,
                centered,
                coils,
                ..
            } => {
                let samples = Fourier::new(shape, keep, *centered)?;
                Box::new(match coils {
                    Some(maps) => samples.with_coils(maps.entries().to_vec())?,
                    None => samples,
                })
            }
        })
    }
}

/// A real matrix stays real, since the next input of a batch may be.
fn entries<T: Scalar>(matrix: &mut Array) -> Cow<'_, [T]> {
    if matrix.is_complex() == T::IS_COMPLEX {
        matrix.entries().into()
    } else {
        matrix.clone().entries().to_vec().into()
    }
}

/// Whether an array has the shape of one problem, and at most one more axis.
fn holds_problems(found: &[usize], shape: &[usize]) -> bool {
    let sides: Vec<_> = shape.iter().copied().filter(|&side| side > 1).collect();
    found
        .strip_prefix(&sides[..])
        .is_some_and(|rest| rest.len() <= 1)
}

fn in_columns(y: Array, rows: usize) -> Array {
    let problems = y.size() / rows;
    y.reshaped(&[rows, problems])
}

/// Moves a last axis of coils, as BART and MATLAB have it, to the front.
fn coils_first(array: Array, shape: &[usize]) -> Array {
    let (found, last) = (array.shape(), shape.len());
    if found.len() != last + 1 || found.ends_with(shape) || !found.starts_with(shape) {
        return array;
    }
    array.permuted(&Vec::from_iter([last].into_iter().chain(0..last)))
}

/// The maps of k-space whose last axis holds coils.
fn estimated_maps(y: &Array, grid: &[usize], keep: &[bool], centered: bool) -> Result<Array> {
    let mut kspace = coils_first(y.clone(), grid);
    let shape = kspace.shape().to_vec();
    require!(
        centered && shape.get(1..) == Some(grid),
        "it has several coils, whose maps can be estimated only from one full grid with --centered: \
         give --coils, or use `cosparse mri`"
    );
    let sampled = |(&value, &is_kept): (&c32, &bool)| if is_kept { value } else { c32::ZERO };
    let kspace = Vec::from_iter(
        kspace
            .entries()
            .iter()
            .zip(keep.iter().cycle())
            .map(sampled),
    );
    let options = mri::Options {
        monitor: &Bar::new("calibrating"),
        ..Default::default()
    };
    let maps = mri::estimate_maps(&kspace, &shape, None, &options)?;
    require!(
        maps.len() == kspace.len(),
        "its field of view folds, which needs two sets of maps: use `cosparse mri`"
    );
    Ok(Array::new(&shape, &maps))
}

/// The kept samples of k-space that holds only those, or the full grid.
fn kept_samples(
    mut y: Array,
    grid: &[usize],
    keep: &[bool],
    coils: Option<usize>,
) -> Result<Array> {
    let (kept, found) = (
        [keep.iter().filter(|&&is_kept| is_kept).count()],
        shape_text(y.shape()),
    );
    if coils.is_some() {
        y = coils_first(coils_first(y, grid), &kept);
    }
    let [full, short] = [grid, &kept].map(|shape| [coils.as_slice(), shape].concat());
    if holds_problems(y.shape(), &full) {
        let keep = keep.repeat(coils.unwrap_or(1));
        return Ok(in_columns(y, keep.len()).select_rows(&keep));
    }
    require!(
        holds_problems(y.shape(), &short),
        "its shape is {found}, but the mask needs the full grid, {}, or the kept samples, {}",
        shape_text(&full),
        shape_text(&short)
    );
    Ok(in_columns(y, short.iter().product()))
}
