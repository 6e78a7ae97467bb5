//! What one cell of a table says.

use crate::error::{Result, fault, require};

/// The number in a cell, written with a decimal point or a decimal comma.
pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let is_list_item = cell.ends_with(',');
        cell.replace(',', ".")
            .replace('−', "-")
            .parse()
            .ok()
            .filter(|_| !is_list_item)
    })
}

/// Whether a cell is one of the usual stand-ins for a number.
pub(super) fn is_missing(cell: &str) -> bool {
    let is_formula_error =
        cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    let words = ["na", "n/a", "#n/a", "null", "none", "missing", "-", "?"];
    is_formula_error || words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell was meant as data, even if it is no number.
pub(super) fn is_data(cell: &str) -> bool {
    number(cell).is_some() || is_missing(cell) || is_figures(cell)
}

fn is_figures(cell: &str) -> bool {
    cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic)
}

pub(super) fn why_no_number(cell: &str) -> String {
    let advice = if is_figures(cell) {
        ": save it without thousands separators or symbols"
    } else {
        ""
    };
    match cell {
        "" => "the cell is empty".into(),
        _ => format!("\"{cell:.40}\" is not a number{advice}"),
    }
}

/// Watches for marks that may group thousands, so that 1,234 is never silently misread.
#[derive(Default)]
pub(super) struct DecimalMark {
    /// The first cell with a point, and the first with a comma, each with its place.
    first: [Option<String>; 2],
    /// Whether a comma was seen where it cannot group thousands.
    is_comma_decimal: bool,
}

impl DecimalMark {
    pub fn observe(&mut self, cell: &str, place: &dyn Fn() -> String) -> Result<()> {
        let Some(at) = cell.find(['.', ',']) else {
            return Ok(());
        };
        let is_comma = cell.as_bytes()[at] == b',';
        let (whole, fraction) = (
            cell[..at].trim_start_matches(['+', '-', '−']),
            &cell[at + 1..],
        );
        let may_group =
            fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        self.is_comma_decimal |= is_comma && !may_group;
        self.first[usize::from(is_comma)].get_or_insert_with(|| format!("{}: \"{cell}\"", place()));
        match &self.first {
            [Some(point), Some(comma)] => Err(fault!(
                "{point} has a point, but {comma} has a comma: save the table with one decimal \
                 mark, and without thousands separators"
            )),
            _ => Ok(()),
        }
    }

    /// Semicolons are what spreadsheets write where the comma is the decimal mark.
    pub fn check_settled(&self, separator: u8) -> Result<()> {
        if let Some(comma) = &self.first[1] {
            require!(
                self.is_comma_decimal || separator == b';',
                "{comma} may have a decimal comma or a thousands separator: save the table with \
                 decimal points, and without thousands separators"
            );
        }
        Ok(())
    }
}
