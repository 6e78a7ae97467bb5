//! Picking one of a file's named arrays.

use std::path::Path;

use crate::codec::Codec;
use crate::error::{Result, fault, require};
use crate::words::{excerpt, listing};

/// The name of the array in a .npz or .mat file that is written.
pub(crate) const WRITTEN_NAME: &str = "x";
/// A search through a file's structures ends once it has found so many arrays.
pub(crate) const MAX_NAMES: usize = 1000;
/// An array with a longer path is passed over, which bounds how deep such a search goes.
pub(crate) const MAX_PATH: usize = 128;

/// The file and the variable that a path such as `data.mat:A` names.
pub fn split_variable(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    let mut splits = text
        .match_indices(':')
        .map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    let split = splits.find(|(file, _)| Codec::of(file).is_ok());
    split.map_or((path, None), |(file, variable)| (file, Some(variable)))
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
            excerpt(&names[0])
        )),
    }
}
