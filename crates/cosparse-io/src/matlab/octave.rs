//! The text that Octave's `save` writes by default: `# key: value` lines, then a variable's numbers.

use crate::array::{Array, Element, Matrix, Triplets, Values, indices};
use crate::error::{Result, fault, require};
use crate::limits::{self, MAX_SPARSE_SIDE};
use crate::text;
use crate::variable::{MAX_PATH, choose_variable};
use crate::words::excerpt;

#[derive(Default)]
struct Variable<'a> {
    keys: Vec<(&'a str, &'a str)>,
    lines: Vec<&'a str>,
}

/// A structure or a cell array, whose members are the variables that follow it.
struct Container {
    path: String,
    is_cell: bool,
    members: std::ops::RangeInclusive<usize>,
}

pub(super) fn read(text: &str, wanted: Option<&str>) -> Result<Matrix> {
    let all = variables(text);
    require!(
        !all.is_empty(),
        "not a MATLAB file: resave it with save('name.mat', '-v7')"
    );
    let (mut names, mut arrays, mut open) = (vec![], vec![], Vec::<Container>::new());
    for variable in &all {
        while open
            .pop_if(|container| container.members.is_empty())
            .is_some()
        {}
        let name = variable.get("name").unwrap_or_default();
        let path = open.last_mut().map_or(name.into(), |outer| {
            match (outer.members.next(), outer.is_cell) {
                (Some(number), true) => format!("{}{{{number}}}", outer.path),
                _ => format!("{}.{name}", outer.path),
            }
        });
        require!(
            path.len() <= MAX_PATH,
            "its structures are nested too deeply"
        );
        let (is_cell, count) = match variable.kind() {
            "cell" => (true, limits::entries(&variable.shape()?)?),
            "struct" | "scalar struct" => (false, variable.size("length")?),
            kind if kind.ends_with("string") || kind.contains("function") => continue,
            _ => {
                names.push(path);
                arrays.push(variable);
                continue;
            }
        };
        open.push(Container {
            path,
            is_cell,
            members: 1..=count,
        });
    }
    arrays[choose_variable(&names, wanted)?].matrix()
}

fn variables(text: &str) -> Vec<Variable<'_>> {
    let mut all: Vec<Variable> = vec![];
    for (_, line) in text::lines(text, 0..text.len()) {
        let remark = line.strip_prefix(['#', '%']);
        let pair = remark.and_then(|remark| remark.split_once(':'));
        let pair = pair.map(|(key, value)| (key.trim(), value.trim()));
        all.extend(
            pair.filter(|pair| pair.0 == "name")
                .map(|_| Variable::default()),
        );
        if let Some(variable) = all.last_mut() {
            variable.keys.extend(pair);
            variable.lines.extend(remark.is_none().then_some(line));
        }
    }
    all
}

impl Variable<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.keys
            .iter()
            .find(|pair| pair.0 == key)
            .map(|pair| pair.1)
    }

    fn kind(&self) -> &str {
        self.get("type")
            .unwrap_or_default()
            .trim_start_matches("global ")
    }

    fn size(&self, key: &str) -> Result<usize> {
        let size = self.get(key).and_then(|size| size.parse().ok());
        size.ok_or_else(|| fault!("a variable does not state its {key}"))
    }

    fn shape(&self) -> Result<Vec<usize>> {
        if self.get("ndims").is_some() {
            let sides = self.lines.first().unwrap_or(&"").split_whitespace();
            let sides: Option<_> = sides.map(|side| side.parse().ok()).collect();
            return sides.ok_or_else(|| fault!("a variable does not state its sizes"));
        }
        Ok(match self.get("rows") {
            Some(_) => vec![self.size("rows")?, self.size("columns")?],
            None => vec![1, 1],
        })
    }

    /// All that follow the sizes. A complex number is written as `(1,2)`.
    fn numbers(&self) -> Result<Vec<f64>> {
        let lines = self.lines.iter().skip(self.get("ndims").map_or(0, |_| 1));
        let words = lines.flat_map(|line| line.split([' ', '\t', '(', ',', ')']));
        let number = |word: &str| match word {
            "NA" => Ok(f64::NAN),
            _ => (word.parse()).map_err(|_| fault!("\"{}\" is not a number", excerpt(word))),
        };
        words.filter(|word| !word.is_empty()).map(number).collect()
    }

    fn element(&self) -> Element {
        let words = || self.kind().split(' ');
        let bytes = |prefix| match words().find_map(|word| word.strip_prefix(prefix))?.parse() {
            Ok(bits @ (8usize | 16 | 32 | 64)) => Some(bits / 8),
            _ => None,
        };
        match (bytes("int"), bytes("uint")) {
            (Some(bytes), _) => Element::Signed(bytes),
            (_, Some(bytes)) => Element::Unsigned(bytes),
            _ if words().any(|word| word == "bool") => Element::Bool,
            _ if words().any(|word| word == "float") => Element::Float(4),
            _ => Element::Float(8),
        }
    }

    fn matrix(&self) -> Result<Matrix> {
        let (kind, element) = (self.kind(), self.element());
        let is_known = ["matrix", "scalar", "bool", "range"]
            .iter()
            .any(|end| kind.ends_with(end));
        require!(
            is_known && !kind.starts_with("permutation"),
            "Octave's \"{}\" is not supported: resave it as a full matrix",
            excerpt(kind)
        );
        let (mut shape, numbers) = (self.shape()?, self.numbers()?);
        let parts = 1 + usize::from(kind.contains("complex"));
        let array = |shape: Vec<usize>, numbers: Vec<f64>| {
            let count = limits::entries(&shape)? * parts;
            require!(
                numbers.len() == count,
                "a variable has {} numbers where {count} belong",
                numbers.len()
            );
            let values = Values::floats(element.fits_single(), numbers.into_iter());
            Ok(Array::from_values(shape, element, values, parts == 2))
        };
        if kind.ends_with("range") {
            let numbers = range(&numbers)?;
            return array(vec![1, numbers.len()], numbers).map(Matrix::Dense);
        }
        let (rows, columns, values) = if kind.starts_with("sparse") {
            let entries = || numbers.chunks_exact(2 + parts);
            let places = |at: usize| indices(entries().map(|entry| entry[at] - 1.0));
            let values = entries().flat_map(|entry| entry[2..].iter().copied());
            (
                places(0),
                places(1),
                array(vec![self.size("nnz")?], values.collect())?,
            )
        } else if kind.contains("diagonal") {
            let count = self.size("rows")?.min(self.size("columns")?);
            let (values, places) = (array(vec![count], numbers)?, 0..count as u32);
            (places.clone().collect(), places.collect(), values)
        } else if self.get("ndims").is_some() {
            shape.reverse();
            return array(shape, numbers).map(Matrix::Transposed);
        } else {
            return array(shape, numbers).map(Matrix::Dense);
        };
        let shape = [self.size("rows")?, self.size("columns")?];
        Triplets::new(shape, rows, columns, values).map(Matrix::Sparse)
    }
}

fn range(numbers: &[f64]) -> Result<Vec<f64>> {
    let &[first, limit, step] = numbers else {
        return Err(fault!("a range is not three numbers"));
    };
    // The last step may pass the limit by a rounding error.
    let count = ((limit - first) / step * (1.0 + 4.0 * f64::EPSILON) + 1.0) as usize;
    require!(
        count <= MAX_SPARSE_SIDE,
        "a range is past the limit of {MAX_SPARSE_SIDE} entries"
    );
    Ok((0..count)
        .map(|index| first + index as f64 * step)
        .collect())
}
