//! Finding what separates a table's cells.

use std::collections::HashMap;

use super::cell::{Kind, is_digits};
use super::rows::{COMMENTS, Rows};
use crate::error::{Result, require};
use crate::text;
use crate::words::excerpt;

/// In order of preference. The comma is last, since it may be a decimal mark beside any other.
const SEPARATORS: [u8; 5] = *b"\t;| ,";
/// A table's form is judged on this many rows of data, or on this many bytes if that is more.
const SAMPLE: usize = 32;
const SAMPLE_BYTES: usize = 1 << 15;

/// Whether a sample with so many rows of data is complete when it reaches a line.
pub(super) fn ends_sample(data_rows: usize, offset: usize) -> bool {
    data_rows >= SAMPLE && offset > SAMPLE_BYTES
}

/// The separator that makes the most numbers of a typical row, and the cells in such a row. One that
/// splits the header as it does the rows comes first, since labels may have spaces and digits.
pub(super) fn separator_and_width(text: &str) -> (u8, usize) {
    let mut best = (Sample::of(text, SEPARATORS[0]), SEPARATORS[0]);
    for &separator in &SEPARATORS[1..] {
        // Splitting at commas that group thousands would make more numbers still.
        let is_settled = separator == b',' && best.0.numbers > 1 && best.1 != b' ';
        let sample = Sample::of(text, separator);
        if (sample.is_headed, sample.numbers) > (best.0.is_headed, best.0.numbers) && !is_settled {
            best = (sample, separator);
        }
    }
    (best.1, best.0.width.max(1))
}

/// The typical row of data, when the text is split at one separator.
struct Sample {
    is_headed: bool,
    numbers: usize,
    width: usize,
}

impl Sample {
    fn of(text: &str, separator: u8) -> Self {
        let (mut rows, mut seen) = (Rows::new(text, 0..text.len(), separator), Vec::new());
        let (mut header_width, mut is_header_filled) = (0, false);
        let mut count = 0;
        while let Some(row) = rows.next_row() {
            count += 1;
            // Rows without numbers count only toward a far larger allowance, as titles.
            if ends_sample(seen.len().max(count / SAMPLE), row.span.start) {
                break;
            }
            if row.is_comment() {
                continue;
            }
            let is_figure = |cell: &&str| matches!(Kind::of(cell), Kind::Number | Kind::Gap);
            let numbers = (row
                .cells()
                .filter(|cell| !cell.is_empty())
                .filter(is_figure))
            .count();
            if numbers == 0 && seen.is_empty() {
                header_width = row.width();
            } else {
                seen.push((numbers, row.width()));
                is_header_filled |= row.stated_width() == header_width;
            }
        }
        let mut counts = HashMap::new();
        (seen.iter()).for_each(|row| *counts.entry(row.1).or_insert(0) += row.0.min(2));
        // Among widths that are equally common, the first. A line of one number may be a title.
        let width = (seen.iter().rev().map(|row| row.1)).max_by_key(|width| counts[width]);
        // Rows that fall short of a header that some row fills are at fault, however many they are.
        let width = width.max(Some(header_width).filter(|_| is_header_filled && separator != b' '));
        seen.sort_unstable();
        let numbers = seen.get(seen.len() / 2).map_or(0, |row| row.0);
        Self {
            is_headed: numbers > 0 && header_width > 1 && width == Some(header_width),
            numbers,
            width: width.unwrap_or(1),
        }
    }
}

/// Whether rows such as `1,5` are one column with decimal commas, rather than two of integers.
pub(super) fn has_decimal_commas(text: &str, start: usize) -> Result<bool> {
    let (mut is_decimal, mut is_ragged, mut example) = (false, false, "");
    for (_, line) in
        text::lines(text, start..text.len()).filter(|line| !line.1.starts_with(COMMENTS))
    {
        let Some((whole, fraction)) = line.split_once(',') else {
            is_ragged = true;
            continue;
        };
        let digits = fraction.split(['e', 'E']).next().unwrap_or_default();
        if !is_digits(whole.trim_start_matches(['-', '−'])) || !is_digits(digits) {
            return Ok(false);
        }
        // No program writes an integer as -0 or as 05.
        is_decimal |= whole == "-0" || (digits.len() > 1 && digits.starts_with('0'));
        example = if example.is_empty() { line } else { example };
    }
    require!(
        is_decimal || is_ragged,
        "\"{}\" may be one number with a decimal comma, or two integers: use decimal \
         points, or add a header that names both columns",
        excerpt(example)
    );
    Ok(is_decimal)
}
