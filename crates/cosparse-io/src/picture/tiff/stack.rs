//! How pages make up the axes of an array, and the reverse.
//!
//! Without this, the channels or the time points of a stack would pass for slices of one volume.

use crate::array::{Array, Axis, Metadata, Record, Role};
use crate::error::Result;
use crate::limits;
use crate::picture::Layout;

/// What a file's description says about its pages.
pub(super) struct Stack {
    /// The index of each page, in the order of the axes.
    pub pages: Vec<usize>,
    /// With their lengths, the slowest first.
    pub axes: Vec<(usize, Axis)>,
    /// Pixels per metre, if the description states them.
    pub density: Option<[f64; 2]>,
    /// The description, if an output can take it over.
    pub record: Option<Record>,
    pub change: Option<&'static str>,
}

impl Stack {
    /// The axes, if they account for the pages. A description may outlive its stack.
    pub fn new(pages: Vec<usize>, axes: Vec<(usize, Axis)>, record: Option<Record>) -> Self {
        let fits = count(&axes) == pages.len();
        Self {
            axes: if fits {
                axes
            } else {
                vec![(pages.len(), Axis::default())]
            },
            record: record.filter(|_| fits),
            pages,
            density: None,
            change: None,
        }
    }

    /// Gives the axes to an array that has one page's shape, and the values of all.
    pub fn arrange(mut self, mut array: Array) -> Result<Array> {
        self.axes.retain(|axis| axis.0 > 1);
        array.shape.splice(..0, self.axes.iter().map(|axis| axis.0));
        limits::entries(&array.shape)?;
        let metadata = &mut array.metadata;
        metadata
            .axes
            .splice(..0, self.axes.iter().map(|axis| axis.1));
        metadata.records.extend(self.record);
        metadata.change = metadata.change.or(self.change);
        let channel = (metadata.axes.iter()).position(|axis| axis.role == Role::Channel);
        let Some(channel) = channel.filter(|_| !metadata.channels) else {
            return Ok(array);
        };
        metadata.channels = true;
        let mut order = Vec::from_iter(0..array.shape.len());
        order[channel..].rotate_left(1);
        Ok(array.permuted(&order))
    }
}

pub(super) fn count(axes: &[(usize, Axis)]) -> usize {
    (axes.iter()).fold(1, |pages, axis| pages.saturating_mul(axis.0))
}

/// The letters that microscopy gives to the axes that run over pages.
const LETTERS: [(char, Role); 3] = [('Z', Role::Space), ('T', Role::Time), ('C', Role::Channel)];

pub(super) fn role(letter: char) -> Role {
    let known = LETTERS.iter().find(|known| known.0 == letter);
    known.map_or(Role::Unknown, |known| known.1)
}

/// One of an array's axes, as it is written.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub index: usize,
    pub length: usize,
    pub axis: Axis,
}

/// Which of an array's axes run over pages, and which within them.
#[derive(Clone)]
pub(super) struct Plan {
    pub stack: Vec<Side>,
    /// Down, across, and perhaps over the samples of a pixel.
    pub page: Vec<Side>,
}

impl Plan {
    /// A page shows the last two axes of space, wherever they are.
    pub fn of(shape: &[usize], metadata: &Metadata) -> Option<Self> {
        let first = Layout::of(shape, metadata)?.stack.len();
        let sides = Vec::from_iter(shape.iter().enumerate().map(|(index, &length)| Side {
            index,
            length,
            axis: metadata.axis(index),
        }));
        let space = Vec::from_iter((0..shape.len()).filter(|&i| sides[i].axis.role == Role::Space));
        let (page, stack) = sides
            .iter()
            .partition(|side| match space.last_chunk::<2>() {
                Some(plane) => plane.contains(&side.index) || side.axis.role == Role::Colour,
                None => side.index >= first,
            });
        Some(Self { stack, page })
    }

    /// Gives each axis of the stack a letter of its own, if there are enough.
    pub fn lettered(mut self) -> Option<Self> {
        let mut free = Vec::from(LETTERS.map(|letter| letter.1));
        for side in self
            .stack
            .iter()
            .filter(|side| side.axis.role != Role::Unknown)
        {
            free.remove(free.iter().position(|&role| role == side.axis.role)?);
        }
        let mut free = free.into_iter();
        for side in self.stack.iter_mut().rev() {
            if side.axis.role == Role::Unknown {
                side.axis.role = free.next()?;
            }
        }
        Some(self)
    }

    /// Sorts the stack's axes by their letters, the slowest first.
    pub fn in_order(mut self, letters: &str) -> Self {
        (self.stack).sort_by_key(|side| letters.find(|letter| role(letter) == side.axis.role));
        self
    }

    /// The length of the axis with this letter, and its step.
    pub fn along(&self, letter: char) -> (usize, Option<f64>) {
        let side = (self.stack.iter()).find(|side| side.axis.role == role(letter));
        side.map_or((1, None), |side| (side.length, side.axis.step))
    }

    pub fn pages(&self) -> usize {
        self.stack.iter().map(|side| side.length).product()
    }

    /// Height, width and samples in a pixel.
    pub fn page_shape(&self) -> [usize; 3] {
        [0, 1, 2].map(|index| self.page.get(index).map_or(1, |side| side.length))
    }

    /// A pixel's width and height in metres.
    pub fn pixel(&self) -> Option<[f64; 2]> {
        let size = |side: Side| side.axis.step.filter(|_| side.axis.role == Role::Space);
        Some([size(self.page[1])?, size(self.page[0])?])
    }
}

/// A unit of length, as ImageJ and OME spell it.
pub(super) fn metres(unit: &str) -> Option<f64> {
    Some(match unit {
        "m" | "meter" => 1.0,
        "inch" | "in" => 0.0254,
        "cm" => 1e-2,
        "mm" => 1e-3,
        "micron" | "microns" | "um" | "µm" | "μm" | "\\u00B5m" => 1e-6,
        "nm" => 1e-9,
        "Å" | "\\u00C5" | "\\u212B" => 1e-10,
        "pm" => 1e-12,
        _ => return None,
    })
}

/// A unit of time, likewise.
pub(super) fn seconds(unit: &str) -> Option<f64> {
    Some(match unit {
        "h" | "hr" | "hour" => 3600.0,
        "min" => 60.0,
        "s" | "sec" | "second" | "seconds" => 1.0,
        "ms" | "msec" => 1e-3,
        "us" | "µs" | "\\u00B5s" => 1e-6,
        "ns" => 1e-9,
        _ => return None,
    })
}
