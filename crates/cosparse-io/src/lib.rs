//! Arrays, tables, images, audio and plots for cosparse.
//!
//! The format follows the file's extension. Every error names its file, a header is checked against
//! the size limits before anything is allocated, and a file is written whole or not at all.
//!
//! ```
//! use cosparse_io::Array;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("ramp.mat");
//! cosparse_io::write(&path, Array::new(&[2, 2], &[1.0, 2.0, 3.0, 4.0]))?;
//! assert_eq!(cosparse_io::read(&path)?.entries::<f64>(), [1.0, 2.0, 3.0, 4.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod array;
mod bart;
mod binary;
mod checkpoint;
mod codec;
mod conform;
mod contents;
mod error;
mod exchange;
mod fits;
mod flac;
mod format;
mod hdf5;
pub mod kspace;
mod limits;
mod matlab;
mod matrix_market;
mod memory;
pub mod mosaic;
mod nifti;
mod no_data;
mod npy;
mod npz;
mod picture;
pub mod plot;
mod read;
mod segy;
mod source;
mod table;
mod text;
mod variable;
mod wav;
mod whole;
mod words;
mod write;

pub use array::{Array, Element, Matrix, Medium, Metadata, Triplets};
pub use checkpoint::CheckpointFile;
pub use contents::{Replaced, holds_more};
pub use error::Error;
pub use exchange::Exchange;
pub use format::{data_file, is_media, is_readable, is_table, is_writable, result_name};
pub use picture::png::{decode_png, grey_png};
pub use read::{
    read, read_bytes, read_incomplete, read_marked, read_mask, read_matrix, read_regression,
    read_verbatim, read_with_nan,
};
pub use table::{Code, Column, Columns, Encoding, Holes, Regression, Times, header_of};
pub use variable::split_variable;
pub use whole::{check_place, write_bytes};
pub use words::shape_text;
pub use write::{check_format, write, write_named_rows};
