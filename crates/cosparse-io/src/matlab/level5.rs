//! Versions 5 to 7: a header, then one tagged element for each variable, perhaps compressed.

use std::io::{self, Read, Seek, SeekFrom};

use flate2::bufread::ZlibDecoder;

use super::parts::{MATRIX_TAG, Parts, corrupt};
use crate::array::Matrix;
use crate::binary::ByteOrder;
use crate::error::{Fault, Result, fault};
use crate::limits;
use crate::source::Source;
use crate::variable::choose_variable;

pub(super) const HEADER_BYTES: u64 = 128;
const COMPRESSED_TAG: u32 = 15;
/// A field with a longer path is passed over, which bounds how deep structures are searched.
const MAX_PATH: usize = 128;

/// One pass over the variables.
#[derive(Default)]
struct Search<'a> {
    /// The variable to load. Without one, the pass only lists.
    wanted: Option<&'a str>,
    /// Whether to list the fields of structures, which takes inflating them.
    lists_fields: bool,
    names: Vec<String>,
}

pub(super) fn read(
    mut source: Source,
    header: &[u8],
    length: u64,
    wanted: Option<&str>,
) -> Result<Matrix> {
    let order = match header.get(126..) {
        Some(b"IM") => ByteOrder::Little,
        Some(b"MI") => ByteOrder::Big,
        _ => {
            return Err(fault!(
                "not a MATLAB file: resave it with save('name.mat', '-v7')"
            ));
        }
    };
    let mut search = Search::default();
    search.in_file(&mut source, length, order)?;
    let is_listed = |name| search.names.iter().any(|other| other == name);
    if search.names.is_empty() || !wanted.is_none_or(is_listed) {
        (search.lists_fields, search.names) = (true, vec![]);
        search.in_file(&mut source, length, order)?;
    }
    let mut load = Search {
        wanted: Some(&search.names[choose_variable(&search.names, wanted)?]),
        ..Search::default()
    };
    (load.in_file(&mut source, length, order)?).ok_or_else(Fault::truncated)
}

impl Search<'_> {
    fn in_file(
        &mut self,
        file: &mut Source,
        length: u64,
        order: ByteOrder,
    ) -> Result<Option<Matrix>> {
        let mut offset = HEADER_BYTES;
        while offset < length {
            file.seek(SeekFrom::Start(offset))?;
            let mut head = Parts {
                source: file,
                order,
                available: length,
            };
            let (tag, bytes) = (head.word()?, u64::from(head.word()?));
            offset += 8 + bytes;
            limits::check_claim(offset as usize, length)?;
            let (mut source, available): (Box<dyn Read>, _) = match tag {
                MATRIX_TAG => (Box::new(file.take(bytes)), bytes),
                COMPRESSED_TAG => {
                    let mut inflated = ZlibDecoder::new(file.take(bytes));
                    // The tag of the matrix inside.
                    inflated.read_exact(&mut [0; 8])?;
                    (Box::new(inflated), limits::expanded(bytes))
                }
                _ => return Err(corrupt()),
            };
            let parts = Parts {
                source: &mut source,
                order,
                available,
            };
            if let Some(matrix) = self.in_variable(parts, None)? {
                // Reaching the end verifies a compressed variable's checksum.
                io::copy(&mut source, &mut io::sink())?;
                return Ok(Some(matrix));
            }
        }
        Ok(None)
    }

    /// `path` is the name of a structure's field, such as `Problem.A`.
    fn in_variable(&mut self, mut parts: Parts, path: Option<String>) -> Result<Option<Matrix>> {
        let Some(mut heading) = parts.heading()? else {
            return Ok(None);
        };
        heading.name = path.unwrap_or(heading.name);
        match heading.class {
            // The nameless variable holds MATLAB's own data about objects.
            _ if heading.name.is_empty() => (),
            Some(class) if self.wanted == Some(&heading.name) => {
                return parts.matrix(class, &heading).map(Some);
            }
            Some(_) => self.names.push(heading.name),
            None => return self.in_structure(parts, &(heading.name + ".")),
        }
        Ok(None)
    }

    fn in_structure(&mut self, mut parts: Parts, prefix: &str) -> Result<Option<Matrix>> {
        if !self.lists_fields && !self.wanted.is_some_and(|name| name.starts_with(prefix)) {
            return Ok(None);
        }
        for field in parts.field_names()? {
            if parts.word()? != MATRIX_TAG {
                return Err(corrupt());
            }
            let bytes = parts.word()?;
            let mut source = parts.source.take(bytes.into());
            // An empty field has no parts at all.
            if bytes > 0 && prefix.len() + field.len() <= MAX_PATH {
                let parts = Parts {
                    source: &mut source,
                    ..parts
                };
                if let Some(matrix) = self.in_variable(parts, Some(format!("{prefix}{field}")))? {
                    return Ok(Some(matrix));
                }
            }
            io::copy(&mut source, &mut io::sink())?;
        }
        Ok(None)
    }
}
