//! What ImageJ, OME-TIFF and tifffile say in a file's description about how its pages are stacked.
//!
//! Without it, the channels or the time points of a stack would pass for slices of one volume.

use crate::array::Array;
use crate::error::Result;
use crate::limits;

const ARRAY_START: &str = "{\"shape\": [";

pub(super) struct Description(pub String);

/// An axis that runs over pages, and whether it counts channels.
type Axis = (usize, bool);

impl Description {
    /// What tifffile reads back as an array of this shape.
    pub fn of_array(shape: &[usize]) -> Self {
        Self(format!("{{\"shape\": {shape:?}}}"))
    }

    /// Whether tifffile wrote the file from an array.
    pub fn is_of_array(&self) -> bool {
        self.0.starts_with(ARRAY_START)
    }

    /// ImageJ names the units that TIFF lacks.
    pub fn metres_per_unit(&self) -> Option<f64> {
        match self.between("\nunit=", '\n')? {
            "mm" => Some(1e-3),
            "micron" | "microns" | "um" | "µm" | "\\u00B5m" => Some(1e-6),
            "nm" => Some(1e-9),
            _ => None,
        }
    }

    /// How many pages like this one it says there are.
    pub fn pages(&self, page: &Array) -> usize {
        (self.axes(page).iter()).fold(1, |pages, axis| pages.saturating_mul(axis.0))
    }

    /// Gives its stack's axes to an array that has one page's shape, and the values of `pages`.
    pub fn stack(&self, mut array: Array, pages: usize) -> Result<Array> {
        // A description may outlive the stack that it was written for.
        let mut axes = match self.pages(&array) == pages {
            true => self.axes(&array),
            false => vec![(pages, false)],
        };
        axes.retain(|axis| axis.0 > 1);
        array.shape.splice(..0, axes.iter().map(|axis| axis.0));
        limits::entries(&array.shape)?;
        let Some(channel) = axes
            .iter()
            .position(|axis| axis.1 && !array.metadata.channels)
        else {
            return Ok(array);
        };
        let mut order = Vec::from_iter(0..array.shape.len());
        order[channel..].rotate_left(1);
        array.metadata.channels = true;
        Ok(array.permuted(&order))
    }

    /// The slowest first.
    fn axes(&self, page: &Array) -> Vec<Axis> {
        let size = |key: &str, end| self.between(key, end)?.parse::<usize>().ok();
        if self.0.starts_with("ImageJ=") {
            let axis = |key| {
                (
                    size(&format!("\n{key}="), '\n').unwrap_or(1),
                    key == "channels",
                )
            };
            return ["frames", "slices", "channels"].map(axis).into();
        }
        if let Some(order) = self.between(" DimensionOrder=\"XY", '"') {
            // OME counts the colours within a page as channels.
            let colours = page.shape.get(2).copied().unwrap_or(1);
            let axis = |letter| match size(&format!(" Size{letter}=\""), '"').unwrap_or(1) {
                channels if letter == 'C' => (channels / colours, true),
                length => (length, false),
            };
            return order.chars().rev().take(3).map(axis).collect();
        }
        let sides = self
            .between(ARRAY_START, ']')
            .unwrap_or_default()
            .split(',');
        let mut axes =
            Vec::from_iter(sides.filter_map(|side| Some((side.trim().parse().ok()?, false))));
        let (mut within, page_size): (usize, usize) = (1, page.shape.iter().product());
        while let Some((side, _)) = axes.pop_if(|_| within < page_size) {
            within = within.saturating_mul(side);
        }
        axes
    }

    fn between(&self, start: &str, end: char) -> Option<&str> {
        self.0.split_once(start)?.1.split(end).next()
    }
}
