//! What a file says about its array.

use super::Element;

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
}
