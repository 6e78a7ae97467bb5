//! Versions 5 to 7: a header, then one tagged element for each variable, perhaps compressed.

use std::io::{self, Read, Seek, SeekFrom};

use flate2::bufread::ZlibDecoder;

use super::parts::{Heading, MATRIX_TAG, Parts, corrupt};
use super::unreadable_object;
use crate::array::Matrix;
use crate::binary::ByteOrder;
use crate::error::{Fault, Result};
use crate::limits;
use crate::source::Source;
use crate::variable::{MAX_NAMES, MAX_PATH, choose_variable};

pub(super) const HEADER_BYTES: u64 = 128;
const COMPRESSED_TAG: u32 = 15;

/// One pass over the variables.
struct Search<'a> {
    /// The variable to load. Without one, the pass only lists.
    wanted: Option<&'a str>,
    names: Vec<String>,
}

pub(super) fn read(
    mut source: Source,
    order: ByteOrder,
    length: u64,
    wanted: Option<&str>,
) -> Result<Matrix> {
    let mut pass = |wanted: Option<&str>| {
        let mut search = Search {
            wanted,
            names: vec![],
        };
        (search.in_file(&mut source, length, order)).map(|matrix| (matrix, search.names))
    };
    if wanted.is_some()
        && let Some(matrix) = pass(wanted)?.0
    {
        return Ok(matrix);
    }
    let names = pass(None)?.1;
    let chosen = &names[choose_variable(&names, wanted)?];
    pass(Some(chosen))?.0.ok_or_else(Fault::truncated)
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

    /// `path` is the name of a field or a cell, such as `Problem.A` or `trials{2}`.
    fn in_variable(&mut self, mut parts: Parts, path: Option<String>) -> Result<Option<Matrix>> {
        let Some(mut heading) = parts.heading()? else {
            return Ok(None);
        };
        heading.name = path.unwrap_or(heading.name);
        let is_wanted = self.wanted == Some(&heading.name);
        match heading.class {
            // The nameless variable holds MATLAB's own data about objects.
            _ if heading.name.is_empty() => (),
            _ if self
                .wanted
                .is_some_and(|name| !name.starts_with(&heading.name)) => {}
            Some(class) if is_wanted => return parts.matrix(class, &heading).map(Some),
            None if !heading.is_object() => return self.in_container(parts, &heading),
            None if is_wanted => return Err(unreadable_object()),
            _ => self.names.push(heading.name),
        }
        Ok(None)
    }

    fn in_container(&mut self, mut parts: Parts, heading: &Heading) -> Result<Option<Matrix>> {
        let (name, count) = (&heading.name, limits::entries(&heading.shape)?);
        let fields = match heading.is_cell() {
            true => vec![String::new()],
            false => parts.field_names()?,
        };
        for index in 0..count * fields.len() {
            if self.wanted.is_none() && self.names.len() >= MAX_NAMES {
                break;
            }
            let (number, field) = (index / fields.len() + 1, &fields[index % fields.len()]);
            let path = match count {
                _ if heading.is_cell() => format!("{name}{{{number}}}"),
                1 => format!("{name}.{field}"),
                _ => format!("{name}({number}).{field}"),
            };
            if parts.word()? != MATRIX_TAG {
                return Err(corrupt());
            }
            let bytes = parts.word()?;
            let mut source = parts.source.take(bytes.into());
            // An empty member has no parts at all.
            if bytes > 0 && path.len() <= MAX_PATH {
                let parts = Parts {
                    source: &mut source,
                    ..parts
                };
                if let Some(matrix) = self.in_variable(parts, Some(path))? {
                    return Ok(Some(matrix));
                }
            }
            io::copy(&mut source, &mut io::sink())?;
        }
        Ok(None)
    }
}
