//! tifffile's description: an array's shape in JSON, and perhaps the letters of its axes.

use super::DESCRIPTION;
use super::stack::{Stack, role};
use crate::array::{Axis, Record};

const START: &str = "{\"shape\": [";

pub(super) fn is_shaped(text: &str) -> bool {
    text.starts_with(START)
}

/// What tifffile reads back as an array of this shape.
pub(super) fn describe(shape: &[usize]) -> String {
    format!("{{\"shape\": {shape:?}}}")
}

/// The stack of pages of this shape. Any other description is only kept.
pub(super) fn stack(text: &str, pages: Vec<usize>, page: [usize; 3]) -> Stack {
    let record = |is_kept: bool| {
        is_kept.then(|| Record {
            fact: DESCRIPTION,
            key: 0,
            bytes: text.into(),
        })
    };
    if !is_shaped(text) {
        let axes = vec![(pages.len(), Axis::default())];
        return Stack::new(pages, axes, record(!text.trim().is_empty()));
    }
    let between = |start: &str, end: char| text.split_once(start)?.1.split(end).next();
    let letters = between("\"axes\": \"", '"');
    let mut roles = letters.unwrap_or_default().chars().map(role);
    let sides = between(START, ']').unwrap_or_default().split(',');
    let mut axes = Vec::from_iter(sides.filter_map(|side| {
        let axis = Axis::new(roles.next().unwrap_or_default(), None);
        Some((side.trim().parse::<usize>().ok()?, axis))
    }));
    let (mut within, mut size) = (vec![], 1usize);
    while let Some((side, _)) = axes.pop_if(|_| size < page.iter().product()) {
        size = size.saturating_mul(side);
        within.insert(0, side);
    }
    // Planes of colours are written interleaved, which this shape would no longer describe.
    let is_interleaved = page[2] == 1 || within.last() == Some(&page[2]);
    let says_more = text.matches("\": ").count() > 1 + usize::from(letters.is_some());
    Stack::new(pages, axes, record(says_more && is_interleaved))
}
