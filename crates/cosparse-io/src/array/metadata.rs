//! What a file says about its array.

use super::Element;

/// Something that a file says about its array, by the name that a note on its loss gives it.
pub(crate) type Fact = &'static str;

pub(crate) const AXES: Fact = "named axes";
pub(crate) const SPACING: Fact = "spacing";
pub(crate) const TIME_STEP: Fact = "time step";
pub(crate) const SAMPLE_RATE: Fact = "sample rate";
pub(crate) const COLOUR_PROFILE: Fact = "colour profile";
pub(crate) const NO_DATA: Fact = "no-data value";

/// What an axis runs over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Unknown,
    Space,
    Time,
    /// Pictures of one scene, such as a microscope takes through several filters.
    Channel,
    /// The samples within a pixel.
    Colour,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Axis {
    pub role: Role,
    /// From one entry to the next, in metres or seconds.
    pub step: Option<f64>,
}

impl Axis {
    pub fn new(role: Role, step: Option<f64>) -> Self {
        let step = step.filter(|step| step.is_finite() && *step > 0.0);
        Self { role, step }
    }
}

/// A part of a file's header, as its format spells it, for an output of the same kind.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub fact: Fact,
    /// Tells the parts of one fact apart, as a TIFF tag's number does.
    pub key: u32,
    pub bytes: Vec<u8>,
}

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
    /// The shape of the array in the file. BART's format takes its axes of length one from this.
    pub file_shape: Vec<usize>,
    /// The name of the file's format.
    pub(crate) origin: &'static str,
    /// One for each of the array's, or none.
    pub(crate) axes: Vec<Axis>,
    pub(crate) records: Vec<Record>,
    /// The number that marks a hole, which may be NaN.
    pub(crate) no_data: Option<f64>,
    pub(crate) table: Option<std::sync::Arc<crate::table::Frame>>,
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
            file_shape: vec![],
            origin: "",
            axes: vec![],
            records: vec![],
            no_data: None,
            table: None,
            full_scale: 1.0,
            speakers: None,
            change: None,
        }
    }

    pub(crate) fn axis(&self, index: usize) -> Axis {
        self.axes.get(index).copied().unwrap_or_default()
    }

    pub(crate) fn keep(&mut self, fact: Fact, key: u32, bytes: Vec<u8>) {
        self.records.push(Record { fact, key, bytes });
    }

    pub(crate) fn records(&self, fact: Fact) -> impl Iterator<Item = &Record> {
        (self.records.iter()).filter(move |record| record.fact == fact)
    }

    pub(crate) fn record(&self, fact: Fact, key: u32) -> Option<&[u8]> {
        let record = self.records(fact).find(|record| record.key == key)?;
        Some(&record.bytes)
    }

    /// All that an output may lose. Holes are not lost with their marker, so that is left out.
    pub(crate) fn facts(&self) -> Vec<Fact> {
        let has = |role| self.axes.iter().any(|axis| axis.role == role);
        let has_step =
            |role| (self.axes.iter()).any(|axis| axis.role == role && axis.step.is_some());
        let known = [
            (
                AXES,
                has(Role::Space) && (has(Role::Time) || has(Role::Channel)),
            ),
            (SPACING, has_step(Role::Space)),
            (TIME_STEP, has_step(Role::Time)),
            (SAMPLE_RATE, matches!(self.medium, Medium::Sound(_))),
        ];
        let mut facts = Vec::from_iter(known.iter().filter(|fact| fact.1).map(|fact| fact.0));
        for record in &self.records {
            if !facts.contains(&record.fact) {
                facts.push(record.fact);
            }
        }
        facts
    }

    /// Forgets what does not describe an array of this shape.
    pub(crate) fn fit(&mut self, shape: &[usize]) {
        if self.file_shape != shape {
            self.records.retain(|record| record.fact == COLOUR_PROFILE);
        }
        if self.axes.len() != shape.len() {
            self.axes.clear();
        }
    }
}
