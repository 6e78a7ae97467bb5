//! Which of a table's columns are wanted, and which are labels.

use super::cell::Kind;
use super::layout::Layout;
use super::rows::Rows;
use crate::error::{Result, fault, require};
use crate::words::{excerpt, listing};

/// Which columns of a table to use. Each entry is a name in any letter case, a number from 1, or
/// several of those with commas between them.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    /// If there are any, only these are used, and none of them is taken for times.
    pub chosen: Vec<String>,
    /// These are not used.
    pub ignored: Vec<String>,
    /// Whether a table that is written from the array gets the unused columns back.
    pub keeps_unused: bool,
}

impl Columns {
    /// Every name that may have been meant, with those after a file's name.
    pub(super) fn names(&self, picked: Option<&str>) -> Vec<String> {
        let given = self.chosen.iter().chain(&self.ignored).map(String::as_str);
        let parts = given
            .chain(picked)
            .flat_map(|list| list.split(',').chain([list]));
        parts
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect()
    }

    /// The columns that are used, of those that are there.
    pub(super) fn used(&self, layout: &Layout, there: &[usize]) -> Result<Vec<usize>> {
        let mut used = match self.chosen.is_empty() {
            true => there.to_vec(),
            false => find_all(layout, &self.chosen)?,
        };
        let ignored = find_all(layout, &self.ignored)?;
        used.retain(|column| !ignored.contains(column));
        Ok(used)
    }
}

pub(super) fn is_named(name: &str, wanted: &str) -> bool {
    name.to_lowercase() == wanted.trim().to_lowercase()
}

/// The columns in some lists, in the order given, and each once.
pub(super) fn find_all(layout: &Layout, lists: &[String]) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for list in lists {
        // A name may have a comma of its own.
        let is_one = layout
            .header
            .iter()
            .flatten()
            .any(|name| is_named(name, list));
        for name in list.split(|c| c == ',' && !is_one) {
            let column = find(layout, name)?;
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
    }
    Ok(columns)
}

/// The column that has a name, or else has it in another letter case, or else a number from 1.
pub(super) fn find(layout: &Layout, wanted: &str) -> Result<usize> {
    let names = layout.header.as_deref().unwrap_or_default();
    let those = |fits: fn(&str, &str) -> bool| {
        Vec::from_iter((0..names.len()).filter(|&column| fits(&names[column], wanted)))
    };
    let mut named = those(|name, wanted| name == wanted);
    if named.is_empty() {
        named = those(is_named);
    }
    let (count, shown) = (named.len(), excerpt(wanted));
    require!(
        count <= 1,
        "{count} columns are named \"{shown}\": give a number"
    );
    let numbered =
        (wanted.trim().parse::<usize>().ok()).filter(|number| (1..=layout.width).contains(number));
    named
        .pop()
        .or(numbered.map(|number| number - 1))
        .ok_or_else(|| {
            let names = layout.names(&Vec::from_iter(0..layout.width));
            fault!("no column is \"{shown}\"; there are {}", listing(&names))
        })
}

/// Whether a column is a first one without a name, which labels the rows in pandas and R.
pub(super) fn is_index(layout: &Layout, column: usize) -> bool {
    column == 0 && (layout.header.as_ref()).is_some_and(|names| names[0].is_empty())
}

/// For each column, whether it has dates or text and not one number, or is wholly empty.
pub(super) fn labels(text: &str, layout: &Layout) -> Vec<bool> {
    let (mut is_label, mut is_empty) = (vec![false; layout.width], vec![true; layout.width]);
    let (mut is_open, mut open) = (vec![true; layout.width], layout.width);
    let mut rows = Rows::new(text, layout.body.clone(), layout.separator);
    while let Some(row) = rows.next_row().filter(|_| open > 0) {
        let cells = row.cells().take(layout.width).enumerate();
        for (column, cell) in cells.filter(|_| !row.is_comment()) {
            is_empty[column] &= cell.is_empty();
            match is_open[column].then(|| Kind::of(cell)) {
                Some(Kind::Number) => {
                    (is_label[column], is_open[column], open) = (false, false, open - 1);
                }
                Some(kind) => is_label[column] |= kind.is_label(),
                None => (),
            }
        }
    }
    (is_label
        .iter()
        .zip(is_empty)
        .map(|(&is_label, is_empty)| is_label || is_empty))
    .collect()
}
