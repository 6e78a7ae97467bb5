//! Matrix Market text: dense or sparse, in every field and symmetry.

use std::io::Write;

use crate::array::{Array, Values};
use crate::element::Element;
use crate::error::{Result, fault, require};
use crate::limits;
use crate::read::Matrix;
use crate::sparse::Triplets;

/// What the first line declares.
struct Banner {
    sparse: bool,
    /// The numbers in each value: none for a pattern, two if complex.
    parts: usize,
    /// The signs that turn an entry's two parts into those of its mirror image, if it has one.
    mirror: Option<[f64; 2]>,
}

impl Banner {
    fn parse(line: &str) -> Option<Self> {
        let line = line.to_ascii_lowercase();
        let words: Vec<_> = line.split_whitespace().collect();
        let [
            "%%matrixmarket",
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
            parts,
            mirror,
        })
    }
}

pub(crate) fn read(text: &str) -> Result<Matrix> {
    let mut lines = (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty());
    let banner = lines
        .next()
        .and_then(|(_, line)| Banner::parse(line))
        .ok_or_else(|| {
            fault!(
                "the first line is no banner such as \"%%MatrixMarket matrix array real general\""
            )
        })?;
    let mut lines = lines.filter(|(_, line)| !line.starts_with('%'));
    let sizes = lines
        .next()
        .ok_or_else(|| fault!("the line of sizes is missing"))?;
    let [height, width, stated, _] = numbers::<usize>(sizes, 2 + usize::from(banner.sparse))?;
    require!(
        banner.mirror.is_none() || height == width,
        "a symmetric matrix must be square"
    );

    // A dense matrix lists its columns in turn: all of each, or the part that is not mirrored.
    let below = usize::from(banner.mirror.is_some_and(|signs| signs[0] < 0.0));
    let top = |column: usize| {
        if banner.mirror.is_some() {
            column + below
        } else {
            0
        }
    };
    let mut places = (0..width).flat_map(|column| (top(column)..height).map(move |r| (r, column)));
    let expected = match banner.mirror {
        _ if banner.sparse => stated,
        None => limits::entries(&[height, width])?,
        Some(_) => (limits::entries(&[height, width])? + height) / 2 - below * height,
    };
    let found = lines.clone().count();
    require!(
        found == expected,
        "the header promises {expected} entries, but {found} follow"
    );

    let is_listed = banner.sparse || banner.mirror.is_some();
    let (mut rows, mut columns, mut values) = (vec![], vec![], vec![]);
    let mut add = |row, column, value: [f64; 2]| {
        if is_listed {
            rows.push(row);
            columns.push(column);
        }
        values.extend_from_slice(&value[..banner.parts.max(1)]);
    };
    for line in lines {
        let ((row, column), value) = if banner.sparse {
            let [row, column, real, imaginary] = numbers::<f64>(line, 2 + banner.parts)?;
            let fits = |x: f64, side: usize| x.fract() == 0.0 && (1.0..=side as f64).contains(&x);
            require!(
                fits(row, height) && fits(column, width),
                "line {}: ({row}, {column}) is outside the {height}×{width} matrix",
                line.0
            );
            let real = if banner.parts == 0 { 1.0 } else { real };
            ((row as usize - 1, column as usize - 1), [real, imaginary])
        } else {
            let [real, imaginary, ..] = numbers::<f64>(line, banner.parts)?;
            (places.next().unwrap_or_default(), [real, imaginary])
        };
        add(row, column, value);
        if let Some(signs) = banner.mirror.filter(|_| row != column) {
            add(column, row, [signs[0] * value[0], signs[1] * value[1]]);
        }
    }

    let shape = if is_listed {
        vec![rows.len()]
    } else {
        vec![width, height]
    };
    let array = Array::from_values(
        shape,
        Element::Float(8),
        Values::Double(values),
        banner.parts == 2,
    );
    if !is_listed {
        return Ok(Matrix::Transposed(array));
    }
    let triplets = Triplets::new([height, width], rows, columns, array)?;
    Ok(if banner.sparse {
        Matrix::Sparse(triplets)
    } else {
        Matrix::Dense(triplets.to_dense()?)
    })
}

/// The `count` numbers on a line, followed by zeros.
fn numbers<T: std::str::FromStr + Copy + Default>(
    (line, text): (usize, &str),
    count: usize,
) -> Result<[T; 4]> {
    let found = text.split_whitespace().count();
    require!(
        found == count,
        "line {line} has {found} numbers where {count} belong"
    );
    let mut numbers = [T::default(); 4];
    for (column, word) in text.split_whitespace().enumerate() {
        numbers[column] = word.parse().map_err(|_| {
            fault!(
                "line {line}, column {}: \"{word:.40}\" is not a valid number",
                column + 1
            )
        })?;
    }
    Ok(numbers)
}

pub(crate) fn write(array: &Array, sink: &mut dyn Write) -> Result<()> {
    let (height, parts) = (array.shape[0], array.parts());
    let (width, field) = (
        array.size() / height,
        if array.complex { "complex" } else { "real" },
    );
    writeln!(
        sink,
        "%%MatrixMarket matrix array {field} general\n{height} {width}"
    )?;
    for entry in (0..width).flat_map(|column| (0..height).map(move |row| row * width + column)) {
        write!(sink, "{:e}", array.values.get(entry * parts))?;
        if array.complex {
            write!(sink, " {:e}", array.values.get(entry * parts + 1))?;
        }
        writeln!(sink)?;
    }
    Ok(())
}
