//! A table as a target and the features that predict it.

use super::body::{Holes, numbers};
use super::columns::{Columns, find, is_index};
use super::encoding::{Column, Encoding, Tally};
use super::layout::Layout;
use super::notes;
use super::skipped::Why;
use crate::error::{Result, fault, require};
use crate::text::Flaw;

/// A table with one column set apart, to be predicted from the others.
#[derive(Clone, Debug)]
pub struct Regression {
    /// The column that is set apart, in the rows that have it.
    pub target: Vec<f64>,
    /// The name of each feature. Without a header, a column's name is its number from 1.
    pub names: Vec<String>,
    /// The features that an [`Encoding`] makes of the other columns, row by row.
    pub features: Vec<f64>,
    /// What was skipped, filled in or taken as categories.
    pub notes: Vec<String>,
}

pub(super) fn read(text: &str, target: &str, wish: &Columns) -> Result<Regression> {
    let layout = Layout::of(text, &wish.names(Some(target)), false)?;
    let target = find(&layout, target)?;
    let there = Vec::from_iter((0..layout.width).filter(|&column| !is_index(&layout, column)));
    let mut used = wish.used(&layout, &there)?;
    used.retain(|&column| column != target);
    require!(!used.is_empty(), "the table has no column but the target");

    let placed = |flaw: Flaw| flaw.in_text(text);
    let mut tallies = vec![Tally::default(); layout.width];
    let counted = layout.each_row(text, layout.body.clone(), |row| {
        (tallies.iter_mut().zip(row.cells())).for_each(|(tally, cell)| tally.add(cell));
        Ok(())
    });
    counted.map_err(placed)?;
    let is_text = Vec::from_iter(tallies.iter().map(Tally::is_text));
    let mut numeric = Vec::from_iter(used.iter().copied().filter(|&column| !is_text[column]));
    numeric.push(target);
    let mut found = numbers(text, &layout, &numeric, Holes::Finite)?;
    let empty = |&column: &usize| match is_text[column] {
        true => Column::Labels(vec![]),
        false => Column::Numbers(vec![]),
    };
    let (mut columns, mut targets) = (Vec::from_iter(used.iter().map(empty)), Vec::new());
    let mut rows = found.cells.chunks(numeric.len());
    let gathered = layout.each_row(text, layout.body.clone(), |row| {
        let (values, cells) = (rows.next().unwrap_or_default(), Vec::from_iter(row.cells()));
        let mut values = values.iter().copied();
        let Some(value) = values.next_back().filter(|value| !value.is_nan()) else {
            found.skipped.push((Why::NoTarget, row.span.start));
            return Ok(());
        };
        targets.push(value);
        for (column, &index) in columns.iter_mut().zip(&used) {
            match column {
                Column::Labels(labels) => labels.push(cells[index].into()),
                Column::Numbers(numbers) => numbers.extend(values.next()),
            }
        }
        Ok(())
    });
    gathered.map_err(placed)?;
    require!(!targets.is_empty(), "the target is missing in every row");

    let (encoding, names) = (Encoding::learn(&columns), layout.names(&used));
    let features = (encoding.apply(&names, &columns)).map_err(|error| fault!("{error}"))?;
    let mut notes = notes(text, &layout, &found, numeric.len());
    notes.extend(encoding.notes(&names, &columns));
    Ok(Regression {
        target: targets,
        names: encoding.names(&names),
        features,
        notes,
    })
}
