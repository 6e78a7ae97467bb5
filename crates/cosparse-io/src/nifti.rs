//! NIfTI-1 and NIfTI-2 in one file, after `nifti1.h` and `nifti2.h`. Axes are in nibabel's order.
//!
//! An output takes over the input's header and extensions byte for byte, but for the number type.

use std::io::{self, Read};

use crate::array::Element::{self, Float, Signed, Unsigned};
use crate::array::{AXES, Array, Axis, Fact, Matrix, Medium, Role, SPACING, TIME_STEP};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Output, Writer};
use crate::conform::USUAL;
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::source::{Input, stream};

const NAME: &str = "NIfTI";
const HEADER: Fact = "NIfTI header and orientation";
const MAX_AXES: usize = 7;

pub(crate) const CODEC: Codec = Codec {
    name: NAME,
    family: Family::Media,
    has_names: false,
    read,
    writer: Some(Writer {
        holds_shape: |shape, _| (1..=MAX_AXES).contains(&shape.len()),
        numbers: Numbers::Listed(USUAL),
        complex: Complex::Kept,
        keeps: &[AXES, SPACING, TIME_STEP, HEADER],
        needs: None,
        write,
    }),
    successor: None,
};

/// Each type's code, and whether it is complex.
const TYPES: [(f64, Element, bool); 12] = [
    (2.0, Unsigned(1), false),
    (4.0, Signed(2), false),
    (8.0, Signed(4), false),
    (16.0, Float(4), false),
    (32.0, Float(4), true),
    (64.0, Float(8), false),
    (256.0, Signed(1), false),
    (512.0, Unsigned(2), false),
    (768.0, Unsigned(4), false),
    (1024.0, Signed(8), false),
    (1280.0, Unsigned(8), false),
    (1792.0, Float(8), true),
];
// The codes of the units that are written.
const MILLIMETRES: u8 = 2;
const SECONDS: u8 = 8;

/// Where a list of numbers starts, and their type.
type Field = (usize, Element);

struct Version {
    bytes: usize,
    magic: (usize, &'static [u8]),
    /// The code, then the bits in an entry.
    kind: Field,
    /// The number of axes, then their lengths.
    sides: Field,
    /// A sign for the orientation, then the steps along the axes.
    steps: Field,
    start: Field,
    /// The slope, then the offset.
    scale: Field,
    units: Field,
}

const VERSIONS: [Version; 2] = [
    Version {
        bytes: 348,
        magic: (344, b"n+1\0"),
        kind: (70, Signed(2)),
        sides: (40, Signed(2)),
        steps: (76, Float(4)),
        start: (108, Float(4)),
        scale: (112, Float(4)),
        units: (123, Unsigned(1)),
    },
    Version {
        bytes: 540,
        magic: (4, b"n+2\0\r\n\x1a\n"),
        kind: (12, Signed(2)),
        sides: (16, Signed(8)),
        steps: (104, Float(8)),
        start: (168, Signed(8)),
        scale: (176, Float(8)),
        units: (500, Signed(4)),
    },
];

/// All that comes before the samples.
struct Header {
    bytes: Vec<u8>,
    version: &'static Version,
    order: ByteOrder,
}

impl Header {
    /// The first four bytes state the header's length, which tells the version and the byte order.
    fn new(bytes: Vec<u8>) -> Result<Self> {
        let all = (VERSIONS.iter()).flat_map(|v| [(v, ByteOrder::Little), (v, ByteOrder::Big)]);
        let is_stated = |&(version, order): &(&Version, _)| {
            Encoding(Signed(4), order).get(&bytes, 0) == version.bytes as f64
        };
        let found = all.into_iter().find(is_stated);
        let (version, order) = found.ok_or_else(|| fault!("not a NIfTI file"))?;
        Ok(Self {
            bytes,
            version,
            order,
        })
    }

    /// Reads on, until there are so many bytes.
    fn extend(&mut self, source: &mut dyn Read, length: usize) -> Result<()> {
        let more = length.saturating_sub(self.bytes.len());
        limits::check_claim(
            more,
            source.take(more as u64).read_to_end(&mut self.bytes)? as u64,
        )
    }

    fn get(&self, (start, element): Field, index: usize) -> f64 {
        Encoding(element, self.order).get(&self.bytes, start + index * element.bytes())
    }

    fn set(&mut self, (start, element): Field, values: impl IntoIterator<Item = f64>) {
        for (index, value) in values.into_iter().enumerate() {
            let at = start + index * element.bytes();
            Encoding(element, self.order).put(&mut self.bytes, at, value);
        }
    }

    fn axis(&self, index: usize) -> Axis {
        let (units, step) = (
            self.get(self.version.units, 0) as u8,
            self.get(self.version.steps, 1 + index),
        );
        // Without a unit, a step of one is only the default.
        let usual = |unit| Some(unit).filter(|_| step != 1.0);
        let (role, unit) = match (index, units & 0x07, units & 0x38) {
            (0..3, code @ 1..=3, _) => (Role::Space, Some(1e-3f64.powi(i32::from(code) - 1))),
            (0..3, ..) => (Role::Space, usual(1e-3)),
            (3, _, code @ (8 | 16 | 24)) => {
                (Role::Time, Some(1e-3f64.powi(i32::from(code) / 8 - 1)))
            }
            (3, _, 0) => (Role::Time, usual(1.0)),
            _ => (Role::Unknown, None),
        };
        Axis::new(role, unit.map(|unit| unit * step.abs()))
    }
}

fn read(input: &Input) -> Result<Matrix> {
    let (mut source, available) = stream(input.path)?;
    let mut start = vec![0; 4];
    source.read_exact(&mut start)?;
    let mut header = Header::new(start)?;
    let version = header.version;
    header.extend(&mut source, version.bytes)?;
    let (rank, start) = (
        header.get(version.sides, 0) as usize,
        header.get(version.start, 0) as usize,
    );
    if !header.bytes[version.magic.0..].starts_with(&version.magic.1[..4])
        || !(1..=MAX_AXES).contains(&rank)
    {
        return Err(Fault::corrupt(NAME, "its header is not valid"));
    }
    // Four bytes say whether there are extensions.
    header.extend(&mut source, start.max(version.bytes + 4))?;
    let code = header.get(version.kind, 0);
    let &(_, element, complex) = (TYPES.iter().find(|kind| kind.0 == code))
        .ok_or_else(|| fault!("its data type (number {code}) is not one number for each voxel"))?;
    let shape = Vec::from_iter(
        (1..=rank)
            .rev()
            .map(|axis| header.get(version.sides, axis) as usize),
    );
    let count = limits::entries(&shape)? * (1 + usize::from(complex));
    let values = Encoding(element, header.order).read(&mut source, count, available)?;
    // Reaching the end verifies a compressed file's checksum.
    io::copy(&mut source, &mut io::sink())?;

    let mut array = Array::from_values(shape, element, values, complex);
    let [slope, offset] = [0, 1].map(|index| header.get(version.scale, index));
    if slope.is_finite() && slope != 0.0 {
        require!(offset.is_finite(), "its scale's offset is {offset}");
        array.rescale(slope, offset);
    }
    array.metadata.medium = Medium::Picture;
    array.metadata.axes = (0..rank).rev().map(|axis| header.axis(axis)).collect();
    array.metadata.keep(HEADER, 0, header.bytes);
    Ok(Matrix::Transposed(array))
}

fn write(mut array: Array, output: &mut Output) -> Result<()> {
    let mut header = match array.metadata.record(HEADER, 0) {
        Some(bytes) => Header::new(bytes.into())?,
        None => {
            array = space_first(array);
            require!(
                array.shape.len() <= MAX_AXES,
                "its axes need more than {MAX_AXES} places"
            );
            new_header(&array)
        }
    };
    let (version, element) = (header.version, array.metadata.element);
    let kind = TYPES
        .iter()
        .find(|kind| (kind.1, kind.2) == (element, array.complex));
    let bits = (8 * element.bytes() * array.parts()) as f64;
    header.set(
        version.kind,
        [kind.expect("the codec lists these types").0, bits],
    );
    header.set(version.scale, [1.0, 0.0]);
    header.set(version.start, [header.bytes.len() as f64]);
    let values = array.transposed().values;
    output.stream(|sink| {
        sink.write_all(&header.bytes)?;
        Ok(Encoding(element, header.order).write(&values, sink)?)
    })
}

/// The format's first three axes are of space and its fourth is of time. Channels follow.
fn space_first(array: Array) -> Array {
    let place = |index: usize| match array.metadata.axis(index).role {
        Role::Unknown | Role::Space => 0,
        Role::Time => 3,
        Role::Channel | Role::Colour => 4,
    };
    let mut order = Vec::from_iter(0..array.shape.len());
    // A seismic section's time stands for depth, and stays where it is.
    if !(array.metadata.axes.iter()).any(|axis| axis.role == Role::Space) {
        return array;
    }
    order.sort_by_key(|&index| place(index));
    let places = Vec::from_iter(order.iter().map(|&index| place(index)));
    let mut array = array.permuted(&order);
    for (done, place) in places.iter().enumerate() {
        let index = array.shape.len() - (places.len() - done);
        for _ in index..*place {
            array.shape.insert(index, 1);
            array.metadata.axes.insert(index, Axis::default());
        }
    }
    array
}

/// With the array's spacing, and no orientation.
fn new_header(array: &Array) -> Header {
    let is_long = array.shape.iter().any(|&side| side > i16::MAX as usize);
    let version = &VERSIONS[usize::from(is_long)];
    let mut header = Header {
        bytes: vec![0; version.bytes + 4],
        version,
        order: ByteOrder::Little,
    };
    header.bytes[version.magic.0..][..version.magic.1.len()].copy_from_slice(version.magic.1);
    header.set((0, Signed(4)), [version.bytes as f64]);
    let (mut sides, mut steps, mut units) = ([1.0; 1 + MAX_AXES], [1.0; 1 + MAX_AXES], 0);
    sides[0] = array.shape.len() as f64;
    for (index, &side) in array.shape.iter().enumerate() {
        sides[1 + index] = side as f64;
        let Axis { role, step } = array.metadata.axis(index);
        let (unit, code) = if role == Role::Time {
            (1.0, SECONDS)
        } else {
            (1e-3, MILLIMETRES)
        };
        if let Some(step) = step {
            (steps[1 + index], units) = (step / unit, units | code);
        }
    }
    header.set(version.sides, sides);
    header.set(version.steps, steps);
    header.set(version.units, [units.into()]);
    header
}
