//! ImageJ's description, which has a `key=value` on each line, and its blocks of binary metadata.

use tiff::tags::{Tag, Type};

use super::page::Pages;
use super::stack::{Plan, Stack, count, metres, seconds};
use crate::array::{Array, Axis, Element, Fact, Record, Role};
use crate::binary::{ByteOrder, Encoding};
use crate::words::rounded;

pub(super) const IMAGEJ: Fact = "ImageJ metadata";
/// A calibration that is no straight line, and so is not applied.
pub(super) const CURVE: Fact = "calibration curve";
/// The order of its pages, the slowest axis first.
pub(super) const ORDER: &str = "TZC";
/// The unit of length in a description that is written, in metres.
pub(super) const UNIT: f64 = 1e-6;

const SIZES_TAG: Tag = Tag::Unknown(50838);
const BLOCKS_TAG: Tag = Tag::Unknown(50839);

pub(super) struct ImageJ<'a>(&'a str);

impl<'a> ImageJ<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        (text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")).then_some(Self(text))
    }

    fn get(&self, key: &str) -> Option<&str> {
        (self.0.lines()).find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.trim().parse().ok()
    }

    pub fn metres(&self, key: &str) -> Option<f64> {
        metres(self.get(key)?)
    }

    /// `contiguous` is how many pages a lone header could stand for.
    pub fn stack(&self, mut pages: Vec<usize>, contiguous: usize) -> Stack {
        let length = |key| self.number(key).unwrap_or(1);
        let second = seconds(self.get("tunit").unwrap_or("s"));
        let interval =
            (self.number::<f64>("finterval").zip(second)).map(|(step, unit)| step * unit);
        // It leaves out a spacing of one unit.
        let depth = (self.metres("zunit").or(self.metres("unit")))
            .map(|unit| unit * self.number("spacing").unwrap_or(1.0f64).abs());
        let mut axes = vec![
            (length("frames"), Axis::new(Role::Time, interval)),
            (length("slices"), Axis::new(Role::Space, depth)),
            (length("channels"), Axis::new(Role::Channel, None)),
        ];
        if count(&axes) == 1 {
            axes[1].0 = length("images");
        }
        if (2..=contiguous).contains(&count(&axes)) {
            pages = (0..count(&axes)).collect();
        }
        let is_line = self.line().is_some();
        // These speak of the stored levels, which a line replaces by values.
        let is_spent = |line: &str| match line.split('=').next() {
            Some("cf" | "c0" | "c1") => is_line,
            Some("min" | "max") => is_line && !self.is_signed(),
            _ => false,
        };
        let lines = self.0.split_inclusive('\n').filter(|line| !is_spent(line));
        let record = Record {
            fact: IMAGEJ,
            key: 0,
            bytes: String::from_iter(lines).into(),
        };
        let is_cut = count(&axes) > pages.len();
        Stack {
            change: is_cut.then_some("the input has fewer pages than its description says"),
            ..Stack::new(pages, axes, Some(record))
        }
    }

    /// The offset and the slope of a calibration that is a straight line.
    fn line(&self) -> Option<[f64; 2]> {
        let line = [self.number("c0")?, self.number("c1")?];
        (self.get("cf")? == "0").then_some(line)
    }

    /// ImageJ holds signed integers as unsigned ones with this calibration.
    fn is_signed(&self) -> bool {
        self.line() == Some([-32768.0, 1.0])
    }

    /// Gives an array the values that ImageJ measures in it.
    pub fn calibrate(&self, array: &mut Array) {
        let shift = match array.metadata.element {
            Element::Unsigned(1 | 2) => 0.0,
            Element::Signed(2) => 32768.0,
            _ => return,
        };
        match self.line() {
            Some([offset, slope]) => array.rescale(slope, offset + slope * shift),
            None if self.get("cf").is_some() => array.metadata.keep(CURVE, 0, vec![]),
            None => (),
        }
        if self.is_signed() && array.metadata.element == Element::Float(4) {
            array.metadata.element = Element::Signed(2);
        }
    }
}

/// The two tags that hold labels, lookup tables, ranges and regions, in this machine's byte order.
pub(super) fn blocks(pages: &mut Pages) -> Option<[(Tag, Type, Vec<u8>); 2]> {
    let (sizes, order) = (pages.numbers::<u32>(SIZES_TAG).ok()?, pages.order());
    let mut bytes = pages.entry(BLOCKS_TAG)?.1;
    let (mut rest, mut lengths) = (&mut bytes[..], sizes.iter());
    let mut next = |word: usize| {
        let block = rest.split_off_mut(..*lengths.next()? as usize)?;
        Encoding(Element::Unsigned(word), order).reorder(block, ByteOrder::NATIVE);
        Some(block)
    };
    // The first block lists each kind of the others, and how many there are.
    for &[kind, count] in next(4)?.get(4..)?.as_chunks::<4>().0.as_chunks().0 {
        let word = match &u32::from_ne_bytes(kind).to_be_bytes() {
            b"info" | b"labl" | b"prop" => 2,
            b"rang" => 8,
            _ => 1,
        };
        (0..u32::from_ne_bytes(count)).try_for_each(|_| next(word).map(drop))?;
    }
    let sizes = bytemuck::cast_slice(&sizes).to_vec();
    Some([
        (SIZES_TAG, Type::LONG, sizes),
        (BLOCKS_TAG, Type::BYTE, bytes),
    ])
}

/// The description of a stack that came from another kind of file.
pub(super) fn describe(plan: &Plan) -> String {
    let [(frames, interval), (slices, depth), (channels, _)] =
        ['T', 'Z', 'C'].map(|l| plan.along(l));
    let mut text = format!(
        "ImageJ=1.11a\nimages={}\nchannels={channels}\nslices={slices}\nframes={frames}\n\
         hyperstack=true\nmode=grayscale\n",
        plan.pages()
    );
    if plan.pixel().is_some() || depth.is_some() {
        text += "unit=um\n";
    }
    text.extend(depth.map(|depth| format!("spacing={}\n", rounded(depth / UNIT))));
    text.extend(interval.map(|interval| format!("finterval={}\n", rounded(interval))));
    text
}
