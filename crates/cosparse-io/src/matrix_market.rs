//! Matrix Market text, after NIST's "Matrix Market Exchange Formats": dense or sparse, in every
//! field and symmetry.

use std::io::Write;
use std::ops::Range;

use crate::array::{Array, Element, Matrix, Triplets};
use crate::codec::{Codec, Complex, Family, Numbers, Writer, one_or_two_axes};
use crate::conform::as_text;
use crate::error::{Result, fault, require};
use crate::source::parse_text;
use crate::text::{self, Digits, Flaw, Parsed};
use crate::words::excerpt;
use crate::{limits, memory};

pub(crate) const CODEC: Codec = Codec {
    name: "Matrix Market",
    family: Family::Arrays,
    has_names: false,
    read: |input| parse_text(input.path, read),
    writer: Some(Writer {
        holds_shape: one_or_two_axes,
        numbers: Numbers::Chosen(as_text),
        complex: Complex::Kept,
        keeps: &[],
        needs: None,
        write: |array, output| {
            let transpose = array.transposed();
            output.stream(|sink| write(&transpose, sink))
        },
    }),
    successor: None,
};

/// What the first line declares.
struct Banner {
    sparse: bool,
    element: Element,
    /// The numbers in each value: none for a pattern, two if complex.
    parts: usize,
    /// The signs that turn an entry's two parts into those of its mirror image, if it has one.
    mirror: Option<[f64; 2]>,
}

impl Banner {
    fn parse(line: &str) -> Option<Self> {
        let line = line.to_ascii_lowercase();
        let words: Vec<_> = line.trim_start_matches('%').split_whitespace().collect();
        let [
            "matrixmarket",
            "matrix",
            layout @ ("coordinate" | "array"),
            field,
            symmetry,
        ] = words[..]
        else {
            return None;
        };
        let parts = match field {
            "pattern" if layout == "coordinate" => 0,
            "real" | "double" | "integer" | "unsigned-integer" => 1,
            "complex" => 2,
            _ => return None,
        };
        let mirror = match symmetry {
            "general" => None,
            "symmetric" => Some([1.0, 1.0]),
            "skew-symmetric" => Some([-1.0, -1.0]),
            "hermitian" => Some([1.0, -1.0]),
            _ => return None,
        };
        Some(Self {
            sparse: layout == "coordinate",
            element: if field.ends_with("integer") {
                Element::Signed(8)
            } else {
                Element::Float(8)
            },
            parts,
            mirror,
        })
    }
}

/// The entries as they are listed. A dense matrix lists no rows or columns.
#[derive(Default)]
struct Entries {
    rows: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

fn read(text: &str) -> Result<Matrix> {
    let first = text::lines(text, 0..text.len()).next().unwrap_or_default();
    let banner = Banner::parse(first.1).ok_or_else(|| {
        fault!("the first line is no banner such as \"%%MatrixMarket matrix array real general\"")
    })?;
    let sizes = statements(text, text::line_end(text, first.0)..text.len()).next();
    let sizes = sizes.ok_or_else(|| fault!("the line of sizes is missing"))?;
    let stated =
        numbers(sizes, 2 + usize::from(banner.sparse), 3).map_err(|flaw| flaw.in_text(text))?;
    let [height, width, stated, _] = stated.map(|size| size as usize);
    require!(
        banner.mirror.is_none() || height == width,
        "a symmetric matrix must be square"
    );
    // A dense matrix lists its columns in turn: all of each, or the part that is not mirrored.
    let below = usize::from(banner.mirror.is_some_and(|signs| signs[0] < 0.0));
    let expected = match banner.mirror {
        _ if banner.sparse => Triplets::check_shape([height, width]).map(|()| stated)?,
        None => limits::entries(&[height, width])?,
        Some(_) => (limits::entries(&[height, width])? + height) / 2 - below * height,
    };

    let parse = |range| Entries::parse(text, range, &banner, [height, width]);
    let mut entries = Entries::join(text::in_pieces(
        text,
        text::line_end(text, sizes.0),
        true,
        parse,
    )?)?;
    let parts = banner.parts.max(1);
    let found = entries.values.len() / parts;
    require!(
        found == expected,
        "the header promises {expected} entries, but {found} follow"
    );
    let array = |shape, values: Vec<f64>| {
        Array::from_values(shape, banner.element, values.into(), parts == 2)
    };
    if let Some(signs) = banner.mirror {
        if !banner.sparse {
            let places =
                |column| (column + below..height).map(move |row| (row as u32, column as u32));
            (entries.rows, entries.columns) = (0..width).flat_map(places).unzip();
        }
        entries.mirror(&signs[..parts])?;
    } else if !banner.sparse {
        return Ok(Matrix::Transposed(array(
            vec![width, height],
            entries.values,
        )));
    }
    let values = array(vec![entries.rows.len()], entries.values);
    let triplets = Triplets::new([height, width], entries.rows, entries.columns, values)?;
    Ok(match banner.sparse {
        true => Matrix::Sparse(triplets),
        false => Matrix::Dense(triplets.sum_into_dense()?),
    })
}

impl Entries {
    fn parse(text: &str, range: Range<usize>, banner: &Banner, shape: [usize; 2]) -> Parsed<Self> {
        let (mut entries, indices) = (Self::default(), 2 * usize::from(banner.sparse));
        for line in statements(text, range) {
            let mut numbers = numbers(line, indices + banner.parts, indices)?;
            if banner.sparse {
                let ([row, column, ..], [height, width]) = (numbers, shape);
                if row.min(column) < 1.0 || row > height as f64 || column > width as f64 {
                    let why = format!("({row}, {column}) is outside the {height}×{width} matrix");
                    return Err(Flaw {
                        offset: line.0,
                        column: None,
                        why,
                    });
                }
                entries.rows.push(row as u32 - 1);
                entries.columns.push(column as u32 - 1);
            }
            if banner.parts == 0 {
                numbers[indices] = 1.0;
            }
            entries
                .values
                .extend(numbers[indices..].iter().take(banner.parts.max(1)));
        }
        Ok(entries)
    }

    fn join(pieces: Vec<Self>) -> Result<Self> {
        Ok(Self {
            rows: memory::concatenate(pieces.iter().map(|piece| &piece.rows))?,
            columns: memory::concatenate(pieces.iter().map(|piece| &piece.columns))?,
            values: memory::concatenate(pieces.iter().map(|piece| &piece.values))?,
        })
    }

    /// Adds the image of each entry that is off the diagonal, with a sign for each of its parts.
    fn mirror(&mut self, signs: &[f64]) -> Result<()> {
        let places = || self.rows.iter().zip(&self.columns);
        require!(
            places().all(|(row, column)| row >= column)
                || places().all(|(row, column)| row <= column),
            "a symmetric matrix lists one triangle, but this has entries in both: \
             if it lists them all, make the first line say \"general\""
        );
        for entry in 0..self.rows.len() {
            let (row, column) = (self.rows[entry], self.columns[entry]);
            if row != column {
                self.rows.push(column);
                self.columns.push(row);
                for (part, sign) in signs.iter().enumerate() {
                    self.values
                        .push(sign * self.values[entry * signs.len() + part]);
                }
            }
        }
        Ok(())
    }
}

/// The lines that are not comments.
fn statements(text: &str, range: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    text::lines(text, range).filter(|(_, line)| !line.starts_with('%'))
}

/// The `count` numbers on a line, followed by zeros. The first `whole` are sizes or indices.
#[inline]
fn numbers((offset, line): (usize, &str), count: usize, whole: usize) -> Parsed<[f64; 4]> {
    let (mut numbers, mut words) = ([0.0; 4], line.split_ascii_whitespace());
    let flaw = |column, why| Flaw {
        offset,
        column,
        why,
    };
    let miscounted = || {
        let found = line.split_ascii_whitespace().count();
        flaw(None, format!("it has {found} numbers where {count} belong"))
    };
    for (column, number) in numbers[..count].iter_mut().enumerate() {
        let word = words.next().ok_or_else(miscounted)?;
        let value = match column < whole {
            true => word.parse::<u64>().ok().map(|index| index as f64),
            // Fortran writes the exponent of a double after a D.
            false => (word.parse().ok()).or_else(|| word.replace(['D', 'd'], "e").parse().ok()),
        };
        let kind = if column < whole {
            "whole number"
        } else {
            "number"
        };
        *number = value.ok_or_else(|| {
            flaw(
                Some(column),
                format!("\"{}\" is not a {kind}", excerpt(word)),
            )
        })?;
    }
    words.next().map_or(Ok(numbers), |_| Err(miscounted()))
}

/// Writes a dense matrix, given its transpose; a vector becomes a column.
fn write(transpose: &Array, sink: &mut dyn Write) -> Result<()> {
    let height = transpose.shape[transpose.shape.len() - 1];
    let width = transpose.size() / height;
    let (field, digits) = match transpose.metadata.element {
        _ if transpose.complex => ("complex", Digits::Double),
        Element::Float(_) | Element::Unsigned(8) => ("real", Digits::Double),
        _ => ("integer", Digits::Whole),
    };
    writeln!(
        sink,
        "%%MatrixMarket matrix array {field} general\n{height} {width}"
    )?;
    Ok(text::write_lines(
        transpose,
        transpose.parts(),
        b' ',
        digits,
        sink,
    )?)
}
