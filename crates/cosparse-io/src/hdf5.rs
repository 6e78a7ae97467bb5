//! HDF5's datasets of numbers, by their paths.

use std::collections::VecDeque;
use std::path::Path;

use hdf5_pure::{Dataset, Datatype, DatatypeByteOrder, Error, File, FormatError, Group};

use crate::array::{Array, Axis, Element, Fact, Matrix, Role};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Family};
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::source::Input;
use crate::variable::{MAX_NAMES, MAX_PATH, choose_variable};

const NAME: &str = "HDF5";
const ATTRIBUTES: Fact = "HDF5 attributes";
/// Where Fiji and ilastik keep a volume's spacing.
const VOXEL: &str = "element_size_um";

pub(crate) const CODEC: Codec = Codec {
    name: NAME,
    family: Family::Arrays,
    has_names: true,
    read,
    writer: None,
    successor: Some("npy"),
};

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Format(FormatError::InvalidLayoutVersion(version)) => {
                fault!(
                    "its layout (version {version}) is not supported: resave it with h5py's defaults"
                )
            }
            Error::Format(FormatError::UnsupportedFilter(filter)) => {
                fault!("its filter ({filter}) is not supported: resave it with h5repack -f GZIP=4")
            }
            error => Self::corrupt(NAME, error),
        }
    }
}

fn read(input: &Input) -> Result<Matrix> {
    let (file, length) = open(input.path)?;
    let dataset = match input.variable.map(|path| file.dataset(path)) {
        Some(Ok(dataset)) => dataset,
        _ => {
            let mut names = vec![];
            list(file.root(), &mut names)?;
            file.dataset(&names[choose_variable(&names, input.variable)?])?
        }
    };
    let mut array = array(&dataset, length)?;
    let mut attributes = dataset.attrs()?;
    let voxel = attributes.get(VOXEL).and_then(|sizes| sizes.to_f64s());
    if let Some(sizes) = voxel.filter(|sizes| sizes.len() == array.shape.len()) {
        let axis = |size: &f64| Axis::new(Role::Space, Some(size * 1e-6));
        array.metadata.axes = sizes.iter().map(axis).collect();
        attributes.remove(VOXEL);
    }
    if !attributes.is_empty() {
        array.metadata.keep(ATTRIBUTES, 0, vec![]);
    }
    Ok(Matrix::Dense(array))
}

/// A file and its length.
pub(crate) fn open(path: &Path) -> Result<(File, u64)> {
    Ok((File::open_streaming(path)?, path.metadata()?.len()))
}

/// The paths of the datasets of numbers, the shallowest first. Links may form a circle.
fn list(root: Group, names: &mut Vec<String>) -> Result<()> {
    let mut groups = VecDeque::from([(String::new(), root)]);
    for _ in 0..MAX_NAMES {
        let Some((prefix, group)) = groups.pop_front().filter(|_| names.len() < MAX_NAMES) else {
            break;
        };
        for (name, dataset) in group.iter_datasets()? {
            if dataset
                .datatype()
                .is_ok_and(|kind| number_type(&kind).is_some())
            {
                names.push(format!("{prefix}{name}"));
            }
        }
        if prefix.len() < MAX_PATH && groups.len() < MAX_NAMES {
            groups.extend(
                (group.iter_groups()?).map(|(name, group)| (format!("{prefix}{name}/"), group)),
            );
        }
    }
    Ok(())
}

/// A dataset's shape, if it is within the limits and a file of this length could hold it.
pub(crate) fn shape(dataset: &Dataset, length: u64) -> Result<Vec<usize>> {
    let sides = |sides: Vec<u64>| {
        Vec::from_iter(
            sides
                .into_iter()
                .map(|side| usize::try_from(side).unwrap_or(usize::MAX)),
        )
    };
    let (shape, size) = (
        sides(dataset.shape()?),
        dataset.datatype()?.type_size() as usize,
    );
    for part in [&shape, &sides(dataset.chunk_shape()?.unwrap_or_default())] {
        require!(
            (limits::entries(part)? * size) as u64 <= limits::expanded(length),
            "the file is too short for this dataset: it is truncated, or the data lie elsewhere"
        );
    }
    // The decoder would make room for whatever a chunk states.
    if dataset.chunk_shape()?.is_some() {
        (dataset.chunks()?.iter())
            .try_for_each(|chunk| limits::check_claim(chunk.storage_size as usize, length))?;
    }
    Ok(shape)
}

pub(crate) fn array(dataset: &Dataset, length: u64) -> Result<Array> {
    let (encoding, complex) = number_type(&dataset.datatype()?)
        .ok_or_else(|| fault!("the dataset's type is not a number type"))?;
    let shape = shape(dataset, length)?;
    let count = limits::entries(&shape)? * (1 + usize::from(complex));
    // The decoder would end the process if it ran out of memory.
    drop((encoding.0.zeros(count)?, encoding.0.zeros(count)?));
    let bytes = dataset.read_raw()?;
    let values = encoding.read(&mut &bytes[..], count, bytes.len() as u64)?;
    Ok(Array::from_values(shape, encoding.0, values, complex))
}

/// How a number is stored, and whether an entry has two.
fn number_type(kind: &Datatype) -> Option<(Encoding, bool)> {
    let real = |element, order| match order {
        DatatypeByteOrder::Vax => None,
        _ => Some((
            Encoding(
                element,
                ByteOrder::big_if(order == DatatypeByteOrder::BigEndian),
            ),
            false,
        )),
    };
    let bytes = kind.type_size() as usize;
    match kind {
        Datatype::FixedPoint(whole) => {
            let layout = whole.layout();
            let element = if layout.signed() {
                Element::Signed
            } else {
                Element::Unsigned
            };
            let fills_bytes = usize::from(layout.bit_precision()) == 8 * bytes;
            real(element(bytes), whole.byte_order()).filter(|_| fills_bytes)
        }
        // IEEE's floats, and no others of the same size.
        Datatype::FloatingPoint(float) => match (bytes, float.layout().mantissa_size()) {
            (2, 10) | (4, 23) | (8, 52) => real(Element::Float(bytes), float.byte_order()),
            _ => None,
        },
        // h5py's booleans.
        Datatype::Enumeration { members, .. }
            if bytes == 1 && members.iter().map(|m| &m.name).eq(["FALSE", "TRUE"]) =>
        {
            real(Element::Bool, DatatypeByteOrder::LittleEndian)
        }
        Datatype::Enumeration { base_type, .. } => number_type(base_type),
        Datatype::Complex(pair) => Some((
            number_type(&Datatype::FloatingPoint(pair.component()))?.0,
            true,
        )),
        // The complex numbers of h5py, MATLAB and others.
        Datatype::Compound { members, .. } => {
            let [first, second] = &members[..] else {
                return None;
            };
            let names = [first, second].map(|part| part.name.to_lowercase());
            let is_pair = matches!(
                [&*names[0], &*names[1]],
                ["r", "i"] | ["re", "im"] | ["real", "imag"]
            ) && first.datatype == second.datatype
                && (first.byte_offset, second.byte_offset) == (0, bytes as u64 / 2);
            let (encoding, complex) = number_type(&first.datatype)?;
            (is_pair && !complex && 2 * encoding.0.bytes() == bytes).then_some((encoding, true))
        }
        _ => None,
    }
}
