//! The format of a file, which follows from its extension.

use std::path::{Path, PathBuf};

use crate::error::{Result, fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Npy,
    Npz,
    Matlab,
    MatrixMarket,
    Bart,
    /// Text, and what separates the cells when it is written.
    Table(u8),
    Png,
    Jpeg,
    Tiff,
    Wav,
}

const EXTENSIONS: [(&str, Format); 16] = [
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("mat", Format::Matlab),
    ("mtx", Format::MatrixMarket),
    ("cfl", Format::Bart),
    ("hdr", Format::Bart),
    ("csv", Format::Table(b',')),
    ("tsv", Format::Table(b'\t')),
    ("txt", Format::Table(b' ')),
    ("dat", Format::Table(b' ')),
    ("png", Format::Png),
    ("jpg", Format::Jpeg),
    ("jpeg", Format::Jpeg),
    ("tif", Format::Tiff),
    ("tiff", Format::Tiff),
    ("wav", Format::Wav),
];

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default();
        let known = EXTENSIONS
            .iter()
            .find(|(name, _)| extension.eq_ignore_ascii_case(name));
        known.map(|&(_, format)| format).ok_or_else(|| {
            let names = EXTENSIONS.map(|(name, _)| format!(".{name}"));
            fault!(
                "the format follows the extension, which must be one of {}",
                names.join(" ")
            )
        })
    }
}

/// Whether a file is named as an image or as audio.
pub fn is_media(path: &Path) -> bool {
    matches!(
        Format::of(path),
        Ok(Format::Png | Format::Jpeg | Format::Tiff | Format::Wav)
    )
}

/// Whether a file is named as a table of text.
pub fn is_table(path: &Path) -> bool {
    matches!(Format::of(path), Ok(Format::Table(_)))
}

/// Whether a file is named as one that can be read. Of BART's pair, only the .cfl counts.
pub fn is_readable(path: &Path) -> bool {
    Format::of(path).is_ok() && data_file(path) == path
}

/// The file that holds the numbers: the path itself, or the .cfl that belongs to a BART header.
pub fn data_file(path: &Path) -> PathBuf {
    match Format::of(path) {
        Ok(Format::Bart) => with_extension(path, "cfl"),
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

/// Whether a file is named as one that can be written.
pub fn is_writable(path: &Path) -> bool {
    Format::of(path).is_ok_and(|format| format != Format::Jpeg)
}
