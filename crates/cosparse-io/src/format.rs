//! The table of formats. A file's format follows from its extension.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::codec::{Codec, Family};
use crate::error::{Result, fault};
use crate::picture::{jpeg, png, tiff};
use crate::{bart, fits, flac, hdf5, matlab, matrix_market, nifti, npy, npz, segy, table, wav};

/// The first row with an extension that ends the file's name counts.
const FORMATS: &[(&[&str], &Codec)] = &[
    (&["npy"], &npy::CODEC),
    (&["npz"], &npz::CODEC),
    (&["mat"], &matlab::CODEC),
    (&["h5", "hdf5", "hdf", "nxs"], &hdf5::CODEC),
    (&["mtx", "mtx.gz"], &matrix_market::CODEC),
    (&["cfl", "hdr"], &bart::CODEC),
    (&["csv"], &table::codec::<b','>()),
    (&["tsv"], &table::codec::<b'\t'>()),
    (&["txt", "dat"], &table::codec::<b' '>()),
    (&["png"], &png::CODEC),
    (&["jpg", "jpeg"], &jpeg::CODEC),
    (&["ome.tif", "ome.tiff"], &tiff::OME_CODEC),
    (&["tif", "tiff"], &tiff::CODEC),
    (&["nii", "nii.gz"], &nifti::CODEC),
    (&["fits", "fit", "fts", "fits.gz"], &fits::CODEC),
    (&["sgy", "segy"], &segy::CODEC),
    (&["wav"], &wav::CODEC),
    (&["flac"], &flac::CODEC),
];

/// A file's extension as the table spells it, and its codec.
fn row(path: &Path) -> Option<(&'static str, &'static Codec)> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let ends_name = |extension: &&&str| {
        (name.strip_suffix(**extension)).is_some_and(|stem| stem.len() > 1 && stem.ends_with('.'))
    };
    (FORMATS.iter()).find_map(|&(all, codec)| Some((*all.iter().find(ends_name)?, codec)))
}

impl Codec {
    pub fn of(path: &Path) -> Result<&'static Self> {
        row(path).map(|(_, codec)| codec).ok_or_else(|| {
            let names = Vec::from_iter(FORMATS.iter().map(|row| row.0.join(" .")));
            fault!(
                "the format follows the extension, which must be one of .{}",
                names.join(" .")
            )
        })
    }
}

/// Whether a file is named as an image or as audio.
pub fn is_media(path: &Path) -> bool {
    Codec::of(path).is_ok_and(|codec| codec.family == Family::Media)
}

/// Whether a file is named as a table of text.
pub fn is_table(path: &Path) -> bool {
    Codec::of(path).is_ok_and(|codec| matches!(codec.family, Family::Table(_)))
}

/// Whether a file is named as one that can be read. Of BART's pair, only the .cfl counts.
pub fn is_readable(path: &Path) -> bool {
    row(path).is_some() && data_file(path) == path
}

/// Whether a file is named as one that can be written.
pub fn is_writable(path: &Path) -> bool {
    Codec::of(path).is_ok_and(|codec| codec.writer.is_some())
}

/// The file that holds the numbers: the path itself, or the .cfl that belongs to a BART header.
pub fn data_file(path: &Path) -> PathBuf {
    match row(path) {
        Some(("hdr", _)) => with_extension(path, "cfl"),
        _ => path.to_owned(),
    }
}

/// The path with another extension, in capitals if its own is.
pub(crate) fn with_extension(path: &Path, extension: &str) -> PathBuf {
    match path.extension().unwrap_or_default() {
        own if own.eq_ignore_ascii_case(extension) => path.to_owned(),
        own if own == own.to_ascii_uppercase() => path.with_extension(extension.to_uppercase()),
        _ => path.with_extension(extension),
    }
}

/// The stem of a file's name, and the extension for a result that is made from it: its own, such as
/// `nii.gz`, unless that format is lossy or only read.
pub fn result_name(path: &Path) -> (&OsStr, String) {
    let (listed, successor) = row(path).map_or(("", None), |row| (row.0, row.1.successor));
    let (mut stem, mut own) = (path, vec![]);
    for _ in listed.split('.') {
        own.insert(0, stem.extension().unwrap_or_default().to_string_lossy());
        stem = stem.file_stem().unwrap_or_default().as_ref();
    }
    let extension = successor.map_or(own.join("."), String::from);
    (stem.as_os_str(), extension)
}
