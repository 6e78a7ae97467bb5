//! Tables of text, as spreadsheets and programs save them.

mod body;
mod cell;
mod codec;
mod layout;
mod marks;
mod rows;
mod separator;
mod write;

pub(crate) use body::Holes;
pub(crate) use codec::codec;
pub(crate) use write::write_named;

use self::body::numbers;
use self::layout::Layout;
use crate::array::{Array, Element, Values};
use crate::error::{Result, require};

/// Columns without names are channels, and no picture, if they are this few and this long.
const MOST_BARE_CHANNELS: usize = 16;
const LEAST_ROWS_A_CHANNEL: usize = 10;

/// A table with one column set apart, to be predicted from the others.
#[derive(Clone, Debug)]
pub struct Regression {
    /// The column that is set apart.
    pub target: Vec<f64>,
    /// The name of each other column, or its number from 1 if the table has no header.
    pub names: Vec<String>,
    /// The other columns' numbers, row by row.
    pub features: Vec<f64>,
}

/// The whole table, or one column of it.
pub(crate) fn read(text: &str, column: Option<&str>, holes: Holes) -> Result<Array> {
    let layout = Layout::of(text, column)?;
    let columns: Vec<_> = match column {
        Some(name) => vec![layout.column(name)?],
        None => layout.columns().collect(),
    };
    require!(
        !columns.is_empty(),
        "the table has only the labels of its rows"
    );
    let (cells, width) = (numbers(text, &layout, &columns, holes)?, columns.len());
    let shape = if width == 1 {
        vec![cells.len()]
    } else {
        vec![cells.len() / width, width]
    };
    let mut array = Array::from_values(shape, Element::Float(8), Values::Double(cells), false);
    let is_recording =
        width <= MOST_BARE_CHANNELS && array.shape[0] >= LEAST_ROWS_A_CHANNEL * width;
    array.metadata.channels = width > 1 && (layout.header.is_some() || is_recording);
    array.metadata.column_names = layout.header.is_some().then(|| layout.names(&columns));
    Ok(array)
}

pub(crate) fn regression(text: &str, target: &str, ignored: &[String]) -> Result<Regression> {
    let layout = Layout::of(text, Some(target))?;
    let target = layout.column(target)?;
    let ignored: Vec<_> = ignored
        .iter()
        .map(|name| layout.column(name))
        .collect::<Result<_>>()?;
    let mut columns: Vec<_> = layout
        .columns()
        .filter(|&c| c != target && !ignored.contains(&c))
        .collect();
    require!(
        !columns.is_empty(),
        "the table has no column but the target"
    );
    let names = layout.names(&columns);

    let place = columns.partition_point(|&column| column < target);
    columns.insert(place, target);
    let mut features = numbers(text, &layout, &columns, Holes::Refused)?;
    let target = features
        .iter()
        .skip(place)
        .step_by(columns.len())
        .copied()
        .collect();
    let mut places = (0..columns.len()).cycle();
    features.retain(|_| places.next() != Some(place));
    Ok(Regression {
        target,
        names,
        features,
    })
}
