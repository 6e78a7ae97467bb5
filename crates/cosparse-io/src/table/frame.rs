//! What surrounds the numbers of a table that was read: names, times and labels.

use std::path::Path;

use super::layout::Layout;
use crate::array::{Array, Values};
use crate::format::is_table;
use crate::words::listing;

#[derive(Debug)]
pub(crate) struct Frame {
    pub(super) layout: Layout,
    /// The table's text, if some column passes through as it is there.
    pub(super) text: String,
    pub(super) grouping: Option<char>,
    pub(super) shape: Vec<usize>,
    /// The columns of a table that is written, each with its place in the array unless it passes
    /// through.
    pub(super) written: Vec<(usize, Option<usize>)>,
    /// The table's column for each of the array's, and whether it holds times.
    pub(super) numbers: Vec<(usize, bool)>,
    pub(super) labels: Vec<usize>,
    pub(super) notes: Vec<String>,
}

/// A table's numbers, kept so that its columns of times can go back beside a result.
pub struct Times {
    whole: Array,
    /// The other columns.
    measured: Vec<usize>,
    /// Says which columns were set aside.
    pub note: String,
}

impl Array {
    /// What a user should know of how a table was read, given where its result goes.
    pub fn table_notes(&self, output: Option<&Path>) -> Vec<String> {
        let Some(frame) = &self.metadata.table else {
            return vec![];
        };
        let mut notes = frame.notes.clone();
        if !frame.labels.is_empty() && !output.is_some_and(is_table) {
            let names = listing(&frame.layout.names(&frame.labels));
            notes.push(format!(
                "left out the columns without measurements: {names}"
            ));
        }
        notes
    }

    /// The names in the header of a table that is written from this array.
    pub fn column_names(&self) -> Vec<String> {
        let frame = self.metadata.table.as_ref();
        frame.and_then(|frame| frame.header()).unwrap_or_default()
    }

    /// Removes a table's columns of times, positions or sample numbers, if it has any.
    pub fn take_times(&mut self) -> Option<Times> {
        let frame = self.metadata.table.clone()?;
        let (numbers, width) = (&frame.numbers, frame.numbers.len());
        let times = Vec::from_iter(numbers.iter().filter(|n| n.1).map(|n| n.0));
        if times.is_empty() {
            return None;
        }
        let measured = Vec::from_iter((0..width).filter(|&place| !numbers[place].1));
        let (whole, count) = (self.clone(), measured.len());
        let source = |i: usize| i / count * width + measured[i % count];
        self.values = (self.values).select((0..self.shape[0] * count).map(source));
        self.shape = super::shape(self.shape[0], count);
        self.metadata.channels = count > 1;
        let names = listing(&frame.layout.names(&times));
        Some(Times {
            whole,
            measured,
            note: format!("taken for times or positions, and not for measurements: {names}"),
        })
    }
}

impl Frame {
    pub(super) fn header(&self) -> Option<Vec<String>> {
        let names = self.layout.header.as_ref()?;
        Some(self.written.iter().map(|c| names[c.0].clone()).collect())
    }
}

impl Times {
    /// The whole table, with a result in place of what was measured.
    pub fn beside(mut self, result: &Array) -> Array {
        let (width, count) = (self.whole.shape[1], self.measured.len());
        let mut cells = self.whole.entries::<f64>().to_vec();
        for (i, value) in result.values.iter().enumerate() {
            cells[i / count * width + self.measured[i % count]] = value;
        }
        self.whole.values = Values::Double(cells);
        self.whole
    }
}
