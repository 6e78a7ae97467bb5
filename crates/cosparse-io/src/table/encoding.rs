//! Turning columns with text and empty cells into the features of a regression.

use std::collections::{BTreeMap, HashMap};

use cosparse::{Error, Result};

use super::cell::Kind;
use crate::words::{excerpt, listing};

/// A category, or being empty, gets a feature if this many rows share it. With one row, the
/// feature would only learn that row's noise.
const LEAST_ROWS: usize = 2;
/// The most entries that categories may add to the features.
const MOST_ENTRIES: usize = 1 << 28;

/// A column of a table or of a data frame.
#[derive(Clone, Debug)]
pub enum Column {
    /// NaN is an empty cell.
    Numbers(Vec<f64>),
    /// Text, which may be empty.
    Labels(Vec<String>),
}

/// The features that one column becomes.
#[derive(Clone, Debug)]
pub enum Code {
    /// The number itself.
    Number {
        /// What stands in an empty cell.
        mean: f64,
        /// Whether a second feature is 1 where the cell is empty.
        marks_gaps: bool,
    },
    /// For each of these, a feature that is 1 where the cell says so. The commonest category is
    /// the baseline and has none, so that rare and unknown ones count as it.
    Categories(Vec<String>),
}

/// How each column becomes features. It is learned once, and applies to new rows too.
#[derive(Clone, Debug)]
pub struct Encoding(pub Vec<Code>);

/// By how many a column's labels outnumber its numbers.
#[derive(Clone, Default)]
pub(super) struct Tally(i64);

impl Tally {
    pub fn add(&mut self, cell: &str) {
        let kind = Kind::of(cell);
        self.0 += i64::from(kind.is_label()) - i64::from(kind == Kind::Number);
    }

    /// Among more numbers, text is a fault and no category.
    pub fn is_text(&self) -> bool {
        self.0 > 0
    }
}

impl Column {
    /// Whether cells are categories, and not numbers of which some may be spoilt.
    pub fn is_text(cells: &[String]) -> bool {
        let mut tally = Tally::default();
        cells.iter().for_each(|cell| tally.add(cell));
        tally.is_text()
    }

    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Labels(labels) => labels.len(),
        }
    }
}

impl Code {
    fn learn(column: &Column) -> Self {
        match column {
            Column::Numbers(numbers) => {
                let known = || numbers.iter().filter(|x| !x.is_nan());
                let (count, first) = (known().count(), known().next().map_or(0.0, |&x| x));
                Self::Number {
                    // Taken from the first number, the mean of a constant is exact.
                    mean: first + known().map(|x| (x - first) / count as f64).sum::<f64>(),
                    marks_gaps: count > 0 && numbers.len() - count >= LEAST_ROWS,
                }
            }
            Column::Labels(labels) => {
                let mut counts = BTreeMap::new();
                (labels.iter()).for_each(|label| *counts.entry(label).or_insert(0) += 1);
                let commonest = counts.iter().rev().max_by_key(|entry| entry.1);
                let baseline = commonest.map(|entry| *entry.0);
                counts.retain(|&label, count| *count >= LEAST_ROWS && Some(label) != baseline);
                Self::Categories(counts.into_keys().cloned().collect())
            }
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Number { marks_gaps, .. } => 1 + usize::from(*marks_gaps),
            Self::Categories(categories) => categories.len(),
        }
    }
}

impl Encoding {
    /// Finds each column's mean or its categories.
    pub fn learn(columns: &[Column]) -> Self {
        Self(columns.iter().map(Code::learn).collect())
    }

    /// The name of each feature, given each column's: `area`, `area is empty`, `zone is north`.
    pub fn names(&self, columns: &[String]) -> Vec<String> {
        let mut names = Vec::new();
        for (code, name) in self.0.iter().zip(columns) {
            let says = |label: &str| match label {
                "" => format!("{name} is empty"),
                _ => format!("{name} is {label}"),
            };
            match code {
                Code::Number { marks_gaps, .. } => {
                    names.push(name.clone());
                    names.extend(marks_gaps.then(|| says("")));
                }
                Code::Categories(all) => names.extend(all.iter().map(|label| says(label))),
            }
        }
        names
    }

    /// The features, row by row. `names` are those of the columns, for errors.
    pub fn apply(&self, names: &[String], columns: &[Column]) -> Result<Vec<f64>> {
        let height = columns.first().map_or(0, Column::len);
        let width: usize = self.0.iter().map(Code::width).sum();
        let fits = |column: &Column| column.len() == height;
        if [names.len(), columns.len()] != [self.0.len(); 2] || !columns.iter().all(fits) {
            let count = self.0.len();
            return Err(Error::Invalid(format!(
                "{count} columns of one length are needed"
            )));
        }
        if width == 0 {
            let why = "no column has numbers, or categories that several rows share";
            return Err(Error::Invalid(why.into()));
        }
        let refuse = |index: usize, why: &str| {
            Err(Error::Invalid(format!(
                "column \"{}\" {why}",
                excerpt(&names[index])
            )))
        };
        if width
            .saturating_sub(2 * columns.len())
            .saturating_mul(height)
            > MOST_ENTRIES
        {
            let widest = (0..columns.len()).max_by_key(|&index| self.0[index].width());
            return refuse(widest.unwrap_or(0), "has too many categories: leave it out");
        }
        let (mut features, mut start) = (vec![0.0; height * width], 0);
        for (index, (code, column)) in self.0.iter().zip(columns).enumerate() {
            let rows = features.chunks_mut(width).map(|row| &mut row[start..]);
            match (code, column) {
                (&Code::Number { mean, marks_gaps }, Column::Numbers(numbers)) => {
                    if let Some(row) = numbers.iter().position(|x| x.is_infinite()) {
                        return refuse(index, &format!("holds infinity at index [{row}]"));
                    }
                    for (row, &x) in rows.zip(numbers) {
                        row[0] = if x.is_nan() { mean } else { x };
                        if marks_gaps {
                            row[1] = f64::from(x.is_nan());
                        }
                    }
                }
                (Code::Categories(categories), Column::Labels(labels)) => {
                    let places: HashMap<_, usize> = categories.iter().zip(0..).collect();
                    for (row, label) in rows.zip(labels) {
                        places.get(label).into_iter().for_each(|&at| row[at] = 1.0);
                    }
                }
                _ => return refuse(index, "is not of the kind that it was in training"),
            }
            start += code.width();
        }
        Ok(features)
    }

    /// Says which columns are not used just as they are.
    pub(super) fn notes(&self, names: &[String], columns: &[Column]) -> Vec<String> {
        let mut treated = BTreeMap::<_, Vec<_>>::new();
        for ((code, column), name) in self.0.iter().zip(columns).zip(names) {
            let treatment = match column {
                Column::Labels(_) if code.width() == 0 => "left out, as labels that tell nothing",
                Column::Labels(_) => "taken as categories",
                Column::Numbers(x) if x.iter().any(|x| x.is_nan()) => "filled in with their means",
                Column::Numbers(_) => continue,
            };
            treated.entry(treatment).or_default().push(name.clone());
        }
        let note = |(how, names): (_, Vec<_>)| format!("columns {how}: {}", listing(&names));
        treated.into_iter().map(note).collect()
    }
}
