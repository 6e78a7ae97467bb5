//! What a file says about its array.

use super::Element;

/// Something that a file says about its array, by the name that a note on its loss gives it.
pub(crate) type Fact = &'static str;

pub(crate) const COLOUR_PROFILE: Fact = "colour profile";
pub(crate) const SAMPLE_RATE: Fact = "sample rate";
pub(crate) const SPACING: Fact = "spacing";

/// The kind of file that an array came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// Bare numbers.
    Numbers,
    /// An image, or a stack of them.
    Picture,
    /// Audio, with its samples per second.
    Sound(u32),
}

/// What a file says about its array; an output keeps as much of it as its format can.
#[derive(Clone, Debug)]
pub struct Metadata {
    /// The type of the numbers in the file.
    pub element: Element,
    /// The kind of file.
    pub medium: Medium,
    /// Whether the last axis counts colours, audio channels or the columns of a table.
    pub channels: bool,
    /// Whether the last channel is opacity.
    pub alpha: bool,
    pub(crate) pixels_per_metre: Option<[f64; 2]>,
    pub(crate) colour_profile: Option<Vec<u8>>,
    pub(crate) column_names: Option<Vec<String>>,
    /// The magnitude of the loudest possible sample of a sound.
    pub(crate) full_scale: f64,
    /// The bits that say where a sound's channels are played.
    pub(crate) speakers: Option<u32>,
    /// What reading changed, to be reported with the output.
    pub(crate) change: Option<&'static str>,
}

impl Metadata {
    /// Bare numbers of a type.
    pub fn of(element: Element) -> Self {
        Self {
            element,
            medium: Medium::Numbers,
            channels: false,
            alpha: false,
            pixels_per_metre: None,
            colour_profile: None,
            column_names: None,
            full_scale: 1.0,
            speakers: None,
            change: None,
        }
    }

    /// All that an output may lose.
    pub(crate) fn facts(&self) -> Vec<Fact> {
        let known = [
            (SPACING, self.pixels_per_metre.is_some()),
            (SAMPLE_RATE, matches!(self.medium, Medium::Sound(_))),
            (COLOUR_PROFILE, self.colour_profile.is_some()),
        ];
        Vec::from_iter(known.iter().filter(|fact| fact.1).map(|fact| fact.0))
    }
}
