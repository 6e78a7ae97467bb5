//! Reading an array from a file of any format.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use crate::array::Array;
use crate::error::{Error, Result, fault, require};
use crate::format::{Format, is_table};
use crate::picture::{jpeg, png, tiff};
use crate::sparse::Triplets;
use crate::table::{self, Regression};
use crate::{bart, limits, matlab, matrix_market, npy, npz, wav};

pub(crate) type Source = BufReader<File>;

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

    pub(crate) fn into_array(self) -> Result<Array> {
        match self {
            Self::Dense(array) => Ok(array),
            Self::Transposed(array) => Ok(array.transposed()),
            Self::Sparse(triplets) => triplets.to_dense(),
        }
    }

    fn check_finite(&self) -> Result<()> {
        let array = self.values();
        let Some(index) = array.values.iter().position(|value| !value.is_finite()) else {
            return Ok(());
        };
        let mut entry = index / array.parts();
        let position = if let Self::Sparse(triplets) = self {
            vec![triplets.rows[entry], triplets.columns[entry]]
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
            "the entry at {position:?} is {}",
            array.values.get(index)
        ))
    }
}

/// Reads an array of finite numbers. `data.mat:A` names a variable, and `data.csv:A` a column.
pub fn read(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || read_any(path, true)?.into_array())
}

/// Like [`read`], but lets NaN and infinity stand, for data with holes.
pub fn read_incomplete(path: &Path) -> std::result::Result<Array, Error> {
    naming(path, || read_any(path, false)?.into_array())
}

/// Like [`read`], but leaves the array in its file's layout.
pub fn read_matrix(path: &Path) -> std::result::Result<Matrix, Error> {
    naming(path, || read_any(path, true))
}

/// Reads a table of finite numbers. Columns are given by name, or else by number from 1.
pub fn read_regression(
    path: &Path,
    target: &str,
    ignored: &[String],
) -> std::result::Result<Regression, Error> {
    naming(path, || {
        require!(is_table(path), "only a table of text has named columns");
        table::regression(&read_text(path)?, target, ignored)
    })
}

/// Reads a whole file, unless it is longer than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> std::result::Result<Vec<u8>, Error> {
    naming(path, || bytes(path, limit))
}

/// The file and the variable that a path such as `data.mat:A` names.
pub fn split_variable(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    let mut splits = text
        .match_indices(':')
        .map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    let split = splits.find(|(file, _)| Format::of(file).is_ok());
    split.map_or((path, None), |(file, variable)| (file, Some(variable)))
}

fn naming<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> std::result::Result<T, Error> {
    read().map_err(|fault| fault.in_file(path))
}

fn read_any(path: &Path, finite: bool) -> Result<Matrix> {
    let (file, variable) = split_variable(path);
    let (source, length) = open(file)?;
    let format = Format::of(file)?;
    require!(length > 0, "the file is empty");
    let has_variables = matches!(format, Format::Npz | Format::Matlab | Format::Table(_));
    require!(
        has_variables || variable.is_none(),
        "this format holds one array, without a name"
    );
    let whole = || bytes(file, limits::MAX_PICTURE_BYTES);
    let matrix = match format {
        Format::Npy => npy::read(&mut { source }, length)?,
        Format::Npz => npz::read(source, length, variable)?,
        Format::Matlab => matlab::read(source, length, variable)?,
        Format::MatrixMarket => matrix_market::read(&read_text(file)?)?,
        Format::Bart => bart::read(file)?,
        Format::Table(_) => Matrix::Dense(table::read(&read_text(file)?, variable, finite)?),
        Format::Png => Matrix::Dense(png::read(&whole()?)?),
        Format::Jpeg => Matrix::Dense(jpeg::read(&whole()?)?),
        Format::Tiff => Matrix::Dense(tiff::read(whole()?)?),
        Format::Wav => Matrix::Dense(wav::read(source, length)?),
    };
    require!(!matrix.shape().contains(&0), "the array has no entries");
    if finite {
        matrix.check_finite()?;
    }
    Ok(matrix)
}

/// A file and its length.
pub(crate) fn open(path: &Path) -> Result<(Source, u64)> {
    let details = path.metadata()?;
    require!(details.is_file(), "this is not a regular file");
    Ok((BufReader::new(File::open(path)?), details.len()))
}

fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (mut source, length) = open(path)?;
    require!(
        length <= limit,
        "the file is past the limit of {limit} bytes"
    );
    let mut bytes = limits::reserve(length as usize)?;
    source.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// UTF-8, or what a byte-order mark says. Other bytes become U+FFFD, which is in no number.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8
        .decode(&bytes(path, limits::MAX_TEXT_BYTES)?)
        .0
        .into_owned())
}

/// The index of the variable that is wanted, or of the only one.
pub(crate) fn choose_variable(names: &[String], wanted: Option<&str>) -> Result<usize> {
    require!(!names.is_empty(), "the file holds no numeric array");
    match wanted {
        Some(wanted) => names.iter().position(|name| name == wanted).ok_or_else(|| {
            fault!(
                "no numeric array is named \"{wanted}\"; there are {}",
                listing(names)
            )
        }),
        None if names.len() == 1 => Ok(0),
        None => Err(fault!(
            "the file holds several arrays ({}): pick one by adding a name, such as \":{}\"",
            listing(names),
            names[0]
        )),
    }
}

/// The first few names.
pub(crate) fn listing(names: &[String]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<_> = names
        .iter()
        .take(SHOWN)
        .map(|name| format!("{name:.40}"))
        .collect();
    let more = names.len() - shown.len();
    shown.join(", ")
        + &if more > 0 {
            format!(" and {more} more")
        } else {
            String::new()
        }
}
