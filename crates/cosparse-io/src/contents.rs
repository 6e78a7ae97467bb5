//! What a file already holds, and would lose if an output replaced it.

use std::path::Path;

use zip::ZipArchive;

use crate::array::Matrix;
use crate::codec::Codec;
use crate::fits::OTHER_EXTENSIONS;
use crate::format::{data_file, is_table, with_extension};
use crate::read::read_stored;
use crate::source::open;
use crate::table::Holes;
use crate::variable::WRITTEN_NAME;
use crate::{matlab, read_matrix};

/// What an output is meant to replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replaced<'a> {
    /// An earlier output.
    Output,
    /// Its own input, which is the whole file or the part with this name.
    Input(Option<&'a str>),
}

/// Whether a file has variables or columns besides what an output is meant to replace.
pub fn holds_more(path: &Path, replaced: Replaced) -> bool {
    let Ok((source, length)) = open(&data_file(path)) else {
        // BART's header is written too, and other formats give theirs the same name.
        return has_extension(&data_file(path), "cfl") && with_extension(path, "hdr").exists();
    };
    let name = match replaced {
        Replaced::Output => Some(WRITTEN_NAME),
        Replaced::Input(name) => name,
    };
    let is_it = |sole: &str| name.is_none_or(|name| name == sole);
    if has_extension(path, "npz") {
        // Without a name, only one array or one sparse matrix is read.
        name.is_some()
            && ZipArchive::new(source).is_ok_and(|zip| {
                let mut members = zip.file_names().flatten();
                members.any(|member| !is_it(member.trim_end_matches(".npy")))
            })
    } else if has_extension(path, "mat") {
        match matlab::sole_array(source, length) {
            Ok(sole) => !sole.is_some_and(|sole| is_it(&sole)),
            // It is damaged, or so short that it is of an older version.
            Err(_) => read_matrix(path).is_ok(),
        }
    } else if let Replaced::Input(Some(_)) = replaced {
        true
    } else {
        let has_parts = Codec::of(path).is_ok_and(|codec| codec.has_names) && !is_table(path);
        let is_sole = |matrix: Matrix| matrix.values().metadata.change != Some(OTHER_EXTENSIONS);
        has_parts && !read_stored(path, Holes::Any).is_ok_and(is_sole)
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
