//! Reading an array from a file of any format.

use std::path::Path;

use crate::array::{Array, Matrix};
use crate::codec::Codec;
use crate::error::{Error, Result, require};
use crate::no_data;
use crate::source::{Input, bytes, open};
use crate::table::{self, Holes, Regression};
use crate::variable::split_variable;

/// Reads an array of finite numbers. `data.mat:A` names a variable, and `data.csv:A` a column.
pub fn read(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || read_any(path, Holes::Refused)?.into_array())
}

/// Like [`read`], but where the file itself marks holes, as GeoTIFF and FITS do, they are NaN.
pub fn read_marked(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || read_around_holes(path, f64::NAN))
}

/// Like [`read_marked`], but the holes are zero, which marks nothing in a mask.
pub fn read_mask(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || read_around_holes(path, 0.0))
}

/// Like [`read_marked`], but lets any NaN and infinity stand.
pub fn read_verbatim(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || read_any(path, Holes::Spelled)?.into_array())
}

/// Like [`read_verbatim`], for data with holes: a table's cell that is empty or `NA` is NaN too.
pub fn read_incomplete(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || read_any(path, Holes::Any)?.into_array())
}

/// Like [`read_incomplete`], but refuses infinity.
pub fn read_with_nan(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || {
        let matrix = read_any(path, Holes::Any)?;
        matrix.check_no_infinity()?;
        matrix.into_array()
    })
}

/// Like [`read`], but leaves the array in its file's layout.
pub fn read_matrix(path: &Path) -> std::result::Result<Matrix, Error> {
    naming(path, || read_any(path, Holes::Refused))
}

/// Reads a table as a target and its features. Columns are given by name, or else by number from 1.
pub fn read_regression(
    path: &Path,
    target: &str,
    ignored: &[String],
) -> std::result::Result<Regression, Error> {
    let columns = table::Columns {
        ignored: ignored.to_vec(),
        ..Default::default()
    };
    columns.read_regression(path, target)
}

/// Reads a whole file, unless it is longer than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> std::result::Result<Vec<u8>, Error> {
    naming(path, || bytes(path, limit))
}

fn naming<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> std::result::Result<T, Error> {
    read().map_err(|fault| fault.in_file(path))
}

fn read_any(path: &Path, holes: Holes) -> Result<Matrix> {
    let mut matrix = read_stored(path, holes)?;
    match holes {
        Holes::Refused => matrix.check_finite()?,
        _ => no_data::replace(matrix.values_mut(), f64::NAN),
    }
    Ok(matrix)
}

fn read_around_holes(path: &Path, hole: f64) -> Result<Array> {
    let mut matrix = read_stored(path, Holes::Refused)?;
    no_data::replace(matrix.values_mut(), hole);
    match matrix.values().metadata.no_data {
        Some(_) => matrix.check_no_infinity()?,
        None => matrix.check_finite()?,
    }
    matrix.into_array()
}

/// With NaN, infinity and the markers of holes as the file has them.
pub(crate) fn read_stored(path: &Path, holes: Holes) -> Result<Matrix> {
    let (file, variable) = split_variable(path);
    let (length, codec) = (open(file)?.1, Codec::of(file)?);
    require!(length > 0, "the file is empty");
    require!(
        codec.has_names || variable.is_none(),
        "this format holds one array, without a name"
    );
    let mut matrix = (codec.read)(&Input {
        path: file,
        variable,
        holes,
    })?;
    let shape = matrix.shape();
    require!(!shape.contains(&0), "the array has no entries");
    let metadata = &mut matrix.values_mut().metadata;
    (metadata.file_shape, metadata.origin) = (shape, codec.name);
    Ok(matrix)
}
