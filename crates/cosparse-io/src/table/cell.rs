//! What one cell of a table says.

use crate::words::excerpt;

/// The two marks that may be either decimal or between thousands.
pub(super) const MARKS: [char; 2] = ['.', ','];
/// What else may stand between thousands: spaces that do not break, and Swiss apostrophes.
const SPACERS: [char; 5] = ['\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const SIGNS: [char; 3] = ['+', '-', '−'];

/// What a mark does in a cell, as far as that cell shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Decimal,
    /// As in `1,234`.
    Either,
    Grouping,
}

pub(super) fn role(cell: &str, mark: char) -> Option<Role> {
    let (whole, rest) = cell.split_once(mark)?;
    let whole = whole.trim_start_matches(SIGNS);
    Some(if rest.contains(MARKS) {
        Role::Grouping
    } else if is_leading_group(whole) && is_group(rest) {
        Role::Either
    } else {
        Role::Decimal
    })
}

fn is_leading_group(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && !digits.starts_with('0') && is_digits(digits)
}

fn is_group(digits: &str) -> bool {
    digits.len() == 3 && is_digits(digits)
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The number in a cell. A mark that could be either is decimal.
#[inline]
pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| local_number(cell, None))
}

/// A number as any locale writes it. `grouping` is a mark that is known to stand between thousands.
pub(super) fn local_number(cell: &str, grouping: Option<char>) -> Option<f64> {
    let unsigned = cell.strip_prefix(SIGNS).unwrap_or(cell);
    let decimal = unsigned.rfind(MARKS).filter(|&at| {
        let mark = char::from(unsigned.as_bytes()[at]);
        Some(mark) != grouping && !unsigned[..at].contains(mark)
    });
    let (whole, fraction) = match decimal {
        Some(at) => (&unsigned[..at], Some(&unsigned[at + 1..])),
        None => (unsigned, None),
    };
    let mut groups = whole.split(|c| MARKS.contains(&c) || SPACERS.contains(&c));
    let mut plain = String::with_capacity(cell.len());
    plain.extend(cell.starts_with(['-', '−']).then_some('-'));
    let first = groups.next()?;
    plain.push_str(first);
    for group in groups {
        plain.push_str(Some(group).filter(|group| is_leading_group(first) && is_group(group))?);
    }
    if let Some(fraction) = fraction {
        plain.push('.');
        // Fortran writes the exponent of a double after a D.
        plain.extend(fraction.chars().map(|c| match c {
            'D' | 'd' => 'e',
            '−' => '-',
            c => c,
        }));
    }
    let is_list_item = cell.ends_with(',');
    (plain.parse().ok()).filter(|_| !is_list_item && !first.starts_with(SIGNS))
}

/// Whether a cell is one of the usual stand-ins for a number.
pub(super) fn is_missing(cell: &str) -> bool {
    let is_formula_error =
        cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    let words = ["na", "n/a", "#n/a", "null", "none", "missing", "-", "?"];
    is_formula_error || words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    /// Meant as a number, such as `5%` or `<LOD`.
    Spoilt,
    /// Nothing, or a stand-in such as `NA`.
    Gap,
    /// Figures that name something, such as `2024-03-01`, `12:00` or `10-20`.
    Date,
    Text,
}

impl Kind {
    pub fn of(cell: &str) -> Self {
        if number(cell).is_some() {
            Self::Number
        } else if cell.is_empty() || is_missing(cell) {
            Self::Gap
        } else if is_date(cell) {
            Self::Date
        } else if is_figures(cell) || is_complex(cell) || cell.starts_with(['<', '>']) {
            Self::Spoilt
        } else {
            Self::Text
        }
    }

    pub fn is_label(self) -> bool {
        matches!(self, Self::Date | Self::Text)
    }
}

/// Whether a cell was meant as data, even if it is no number.
pub(super) fn is_data(cell: &str) -> bool {
    !cell.is_empty() && Kind::of(cell) != Kind::Text
}

fn is_figures(cell: &str) -> bool {
    cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic) && !cell.starts_with('#')
}

fn is_date(cell: &str) -> bool {
    let is_divided = cell.contains([':', '/', '-']) || cell.matches('.').count() > 1;
    is_divided
        && cell.starts_with(|c: char| c.is_ascii_digit())
        && !cell.contains(|c: char| c.is_alphabetic() && !"TZ".contains(c))
}

fn is_complex(cell: &str) -> bool {
    let parts = cell.trim_matches(['(', ')']).strip_suffix(['i', 'j']);
    parts.is_some_and(|parts| is_figures(&parts.replace(['e', 'E'], "")))
}

pub(super) fn why_no_number(cell: &str) -> String {
    let advice = if is_complex(cell) {
        " that a table can hold, but complex: save the array as .npy or .mat"
    } else if is_figures(cell) {
        ": save it as a plain number, such as -1234.5"
    } else {
        ""
    };
    match cell {
        "" => "the cell is empty".into(),
        _ => format!("\"{}\" is not a number{advice}", excerpt(cell)),
    }
}
