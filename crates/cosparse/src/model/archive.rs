//! The model file: a zip of `.npy` arrays, among them `version` and `kind`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Cursor, Read, Write};

use npyz::{AutoSerialize, DType, NpyFile, Order, Serialize, WriteOptions, WriterBuilder};
use num_traits::{NumCast, ToPrimitive};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::patterns::MOST_ENTRIES;
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::{Error, Result};

const NEWEST_VERSION: u64 = 2;
pub(super) const MOST_BYTES: u64 = 8 * MOST_ENTRIES as u64 + (1 << 20);
const MOST_ARRAYS: usize = 256;
const MOST_KIND_BYTES: usize = 256;
const IN_MEMORY: &str = "writing to memory cannot fail";

/// A kind of model that a file can hold.
pub(crate) trait Stored: Sized {
    const KIND: &str;
    /// The oldest format that can hold it, so that older programs read all that they can.
    const VERSION: u64 = 1;
    fn store(&self, archive: &mut Archive);
    fn restore(archive: &Archive) -> Result<Self>;
}

/// Named arrays, each as the bytes of its `.npy` file.
pub(crate) struct Archive(BTreeMap<String, Vec<u8>>);

impl Archive {
    /// The arrays of a model.
    pub fn of<M: Stored>(model: &M) -> Self {
        let mut archive = Self::new(M::KIND, M::VERSION);
        model.store(&mut archive);
        archive
    }

    fn new(kind: &str, version: u64) -> Self {
        let mut archive = Self(BTreeMap::new());
        archive.put("version", &[], &[version]);
        let text = format!("<U{}", kind.len()).parse();
        let dtype = DType::Plain(text.expect("this is a valid dtype"));
        archive.put_as("kind", dtype, &[], &[kind.to_owned()]);
        archive
    }

    /// Adds a row-major array.
    pub fn put<T: AutoSerialize>(&mut self, name: &str, shape: &[usize], values: &[T]) {
        self.put_as(name, T::default_dtype(), shape, values);
    }

    fn put_as<T: Serialize>(&mut self, name: &str, dtype: DType, shape: &[usize], values: &[T]) {
        let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
        let mut bytes = Vec::new();
        let options = WriteOptions::<T>::new().dtype(dtype).shape(&shape);
        let mut writer = options.writer(&mut bytes).begin_nd().expect(IN_MEMORY);
        for value in values {
            writer.push(value).expect(IN_MEMORY);
        }
        writer.finish().expect("the values fill the shape");
        self.0.insert(format!("{name}.npy"), bytes);
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(&format!("{name}.npy"))
    }

    pub fn is_single(&self, name: &str, ndim: usize) -> bool {
        let file = self.open(name, ndim);
        file.is_ok_and(|file| file.try_data::<f32>().is_ok())
    }

    pub fn kind(&self) -> Result<String> {
        let file = self.open("kind", 0)?;
        if file.dtype().num_bytes() > Some(MOST_KIND_BYTES) {
            return Err(unreadable("kind", "it is too long to be a name"));
        }
        let texts = file.into_vec::<String>();
        Ok(texts.map_err(|cause| unreadable("kind", cause))?.concat())
    }

    /// The shape and the finite, row-major entries of an array with `ndim` axes.
    pub fn get<T: NumCast>(&self, name: &str, ndim: usize) -> Result<(Vec<usize>, Vec<T>)> {
        let (shape, values) = self.numbers(name, ndim)?;
        // A cast to an integer would drop a fraction without a word.
        let needs_whole = T::from(0.5).and_then(|half| half.to_f64()) == Some(0.0);
        if needs_whole && values.iter().any(|value| value.fract() != 0.0) {
            return Err(unreadable(name, "an entry is not a whole number"));
        }
        let values: Option<Vec<T>> = values.into_iter().map(T::from).collect();
        let values = values.ok_or_else(|| unreadable(name, "an entry is out of range"))?;
        Ok((shape, values))
    }

    /// The entries of a matrix that must have this shape.
    pub fn matrix<T: NumCast>(&self, name: &str, needed: [usize; 2]) -> Result<Vec<T>> {
        let (shape, values) = self.get(name, 2)?;
        ensure!(
            shape == needed,
            "the array {name:?} must have shape {needed:?}, not {shape:?}"
        );
        Ok(values)
    }

    fn numbers(&self, name: &str, ndim: usize) -> Result<(Vec<usize>, Vec<f64>)> {
        let file = self.open(name, ndim)?;
        let shape: Vec<usize> = file.shape().iter().map(|&size| size as usize).collect();
        let (order, strides) = (file.order(), file.strides().to_vec());
        let mut values = widen::<f64>(file)
            .or_else(|file| widen::<f32>(*file))
            .or_else(|file| widen::<u64>(*file))
            .or_else(|file| widen::<i64>(*file))
            .or_else(|file| widen::<i32>(*file))
            .or_else(|file| widen::<i16>(*file))
            .map_err(|file| unreadable(name, format!("its dtype is {}", file.dtype().descr())))?
            .map_err(|cause| unreadable(name, cause))?;
        if order == Order::Fortran {
            let entry = |mut index: usize| {
                let mut offset = 0;
                for (&size, &stride) in shape.iter().zip(&strides).rev() {
                    offset += index % size * stride as usize;
                    index /= size;
                }
                values[offset]
            };
            values = (0..values.len()).map(entry).collect();
        }
        ensure_finite(name, &values, &shape)?;
        Ok((shape, values))
    }

    /// Reads an array's header, and checks it against the bytes that follow.
    fn open(&self, name: &str, ndim: usize) -> Result<NpyFile<&[u8]>> {
        let Some(bytes) = self.0.get(&format!("{name}.npy")) else {
            let message = format!("not a cosparse model: it has no array named {name:?}");
            return Err(Error::Invalid(message));
        };
        let data_len = plain_data_len(bytes);
        let data_len = data_len.ok_or_else(|| unreadable(name, "its header is not valid"))?;
        let file = NpyFile::new(&bytes[..]).map_err(|cause| unreadable(name, cause))?;
        let shape = file.shape();
        ensure!(
            !file.uses_pickled_array(),
            "the array {name:?} is a pickle, which is never loaded"
        );
        ensure!(
            shape.len() == ndim,
            "the array {name:?} must have {ndim} axes, but has shape {shape:?}"
        );
        let item_size = file.dtype().num_bytes().filter(|&size| size > 0);
        let claimed = shape.iter().fold(item_size, |size, &side| {
            size?.checked_mul(usize::try_from(side).ok()?)
        });
        ensure!(
            claimed == Some(data_len),
            "the array {name:?} claims the shape {shape:?}, but holds {data_len} bytes"
        );
        // Narrow entries take more room once they are read.
        ensure!(
            file.len() <= MOST_ENTRIES as u64,
            "the array {name:?} exceeds a model's limit of {MOST_ENTRIES} numbers"
        );
        Ok(file)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        for (name, bytes) in &self.0 {
            zip.start_file(name, options).expect(IN_MEMORY);
            zip.write_all(bytes).expect(IN_MEMORY);
        }
        zip.finish().expect(IN_MEMORY).into_inner()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(corrupt)?;
        ensure!(
            zip.len() <= MOST_ARRAYS,
            "not a cosparse model: it holds more than {MOST_ARRAYS} arrays"
        );
        let mut room = MOST_BYTES;
        let mut archive = Self(BTreeMap::new());
        for index in 0..zip.len() {
            let member = zip.by_index(index).map_err(corrupt)?;
            let (name, size) = (member.name().map_err(corrupt)?.into_owned(), member.size());
            ensure!(
                size <= room,
                "the arrays exceed a model's limit of {} MiB",
                MOST_BYTES >> 20
            );
            room -= size;
            // Asking for one byte more reaches the end, where the checksum is compared.
            let mut contents = Vec::new();
            let read = member.take(size + 1).read_to_end(&mut contents);
            if read.map_err(corrupt)? as u64 != size {
                return Err(corrupt("an array has the wrong size"));
            }
            archive.0.insert(name, contents);
        }
        archive.version()?;
        Ok(archive)
    }

    pub fn version(&self) -> Result<u64> {
        let version = self.get::<f64>("version", 0)?.1[0];
        ensure!(
            (1..=NEWEST_VERSION).any(|known| known as f64 == version),
            "the model file has version {version}, but this cosparse reads versions 1 to {NEWEST_VERSION}"
        );
        Ok(version as u64)
    }
}

/// The bytes after the header, if that is as short and flat as a plain array's.
///
/// The header's parser allocates the length that it is told, and its time doubles with each
/// level of brackets.
fn plain_data_len(npy: &[u8]) -> Option<usize> {
    let (length, rest) = npy
        .strip_prefix(b"\x93NUMPY\x01\x00")?
        .split_first_chunk()?;
    let (header, data) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    let brackets = header.iter().filter(|byte| b"{[(".contains(byte)).count();
    (header.len() <= 256 && brackets == 2).then_some(data.len())
}

/// The entries if they are of type `T`, or else the file back.
fn widen<T: npyz::Deserialize + ToPrimitive>(
    file: NpyFile<&[u8]>,
) -> std::result::Result<io::Result<Vec<f64>>, Box<NpyFile<&[u8]>>> {
    let entries = file.try_data::<T>().map_err(Box::new)?;
    let wide = entries.map(|entry| Ok(entry?.to_f64().unwrap_or(f64::NAN)));
    Ok(wide.collect())
}

fn corrupt(cause: impl Display) -> Error {
    Error::Invalid(format!("not an .npz file, or a damaged one: {cause}"))
}

fn unreadable(name: &str, cause: impl Display) -> Error {
    Error::Invalid(format!("the array {name:?} cannot be read: {cause}"))
}
