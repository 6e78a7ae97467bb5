//! Reading and writing lines of numbers, on all threads.

use std::io::{self, Write};
use std::ops::Range;

use cosparse::parallel;

use crate::array::Array;
use crate::error::{Fault, Result, fault};

/// The bytes that one thread parses at a time.
const PIECE: usize = 1 << 19;
/// The entries that one thread formats at a time, and how many such runs are held at once.
const RUN: usize = 1 << 14;
const RUNS: usize = 32;

/// What is wrong with a line. Its number is counted only if it is reported.
pub(crate) struct Flaw {
    /// Where in the text the line starts.
    pub offset: usize,
    /// From 0.
    pub column: Option<usize>,
    pub why: String,
}

pub(crate) type Parsed<T> = std::result::Result<T, Flaw>;

impl Flaw {
    /// The message, which starts with the line and the column.
    pub fn describe(&self, text: &str) -> String {
        let line = line_number(text, self.offset);
        match self.column {
            Some(column) => format!("line {line}, column {}: {}", column + 1, self.why),
            None => format!("line {line}: {}", self.why),
        }
    }

    pub fn in_text(self, text: &str) -> Fault {
        fault!("{}", self.describe(text))
    }
}

/// The end of the line that `offset` is in, whether lines end in LF, CRLF or CR.
pub(crate) fn line_end(text: &str, offset: usize) -> usize {
    let found = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[offset..]);
    found.map_or(text.len(), |length| offset + length)
}

/// The start of the line after the one that `offset` is in.
pub(crate) fn next_line(text: &str, offset: usize) -> usize {
    let end = line_end(text, offset);
    match text.as_bytes()[end..] {
        [] => end,
        // Python's csv module ends lines so on Windows.
        [b'\r', b'\r', b'\n', ..] => end + 3,
        [b'\r', b'\n', ..] => end + 2,
        _ => end + 1,
    }
}

/// The number, from 1, of the line that `offset` is in.
pub(crate) fn line_number(text: &str, offset: usize) -> usize {
    let next = |&start: &usize| (start < text.len()).then(|| next_line(text, start));
    let starts = std::iter::successors(Some(0), next);
    starts.take_while(|&start| start <= offset).count()
}

/// The lines in a range that are not blank, trimmed, each with its offset.
pub(crate) fn lines(text: &str, range: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    let (text, mut next) = (&text[..range.end], range.start);
    let all = std::iter::from_fn(move || {
        let (start, end) = (next < text.len()).then(|| (next, line_end(text, next)))?;
        next = end + 1;
        Some((start, text[start..end].trim()))
    });
    all.filter(|(_, line)| !line.is_empty())
}

/// Parses the text from `start` in pieces of whole lines, or as one piece.
pub(crate) fn in_pieces<R: Send>(
    text: &str,
    start: usize,
    is_divisible: bool,
    parse: impl Fn(Range<usize>) -> Parsed<R> + Sync,
) -> Result<Vec<R>> {
    let (mut cuts, mut cut) = (vec![start], start);
    while is_divisible && cut + PIECE < text.len() {
        cut = next_line(text, cut + PIECE);
        cuts.push(cut);
    }
    cuts.push(text.len());
    let pieces = parallel::map(10 * text.len(), cuts.len() - 1, |i| {
        parse(cuts[i]..cuts[i + 1])
    });
    let pieces: Parsed<_> = pieces.into_iter().collect();
    pieces.map_err(|flaw| flaw.in_text(text))
}

/// How a number is written; each reads back exactly.
#[derive(Clone, Copy)]
pub(crate) enum Digits {
    Whole,
    Single,
    Double,
}

impl Digits {
    pub fn push(self, value: f64, text: &mut Vec<u8>) {
        let (mut whole, mut float) = (itoa::Buffer::new(), zmij::Buffer::new());
        let digits = match self {
            Self::Whole if value < 0.0 => whole.format(value as i64),
            Self::Whole => whole.format(value as u64),
            Self::Single => float.format(value as f32),
            Self::Double => float.format(value),
        };
        text.extend_from_slice(digits.as_bytes());
    }
}

/// Writes an array's values in their order, `width` to a line.
pub(crate) fn write_lines(
    array: &Array,
    width: usize,
    separator: u8,
    digits: Digits,
    sink: &mut dyn Write,
) -> io::Result<()> {
    let count = array.values.len();
    for first in (0..count).step_by(RUN * RUNS) {
        let left = count - first;
        let runs = parallel::map(100 * left, left.div_ceil(RUN).min(RUNS), |run| {
            let run = first + run * RUN..count.min(first + (run + 1) * RUN);
            let (mut text, mut column) = (Vec::with_capacity(24 * run.len()), run.start % width);
            for index in run {
                digits.push(array.values.get(index), &mut text);
                column = if column + 1 == width { 0 } else { column + 1 };
                text.push(if column == 0 { b'\n' } else { separator });
            }
            text
        });
        runs.iter().try_for_each(|text| sink.write_all(text))?;
    }
    Ok(())
}
