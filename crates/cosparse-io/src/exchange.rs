//! Tomography's Data Exchange layout of HDF5 (De Carlo and others, "Scientific data exchange: a
//! schema for HDF5-based storage of raw and analyzed data", 2014).

use std::path::Path;

use hdf5_pure::File;

use crate::array::{Array, Axis, Metadata, Role};
use crate::codec::Codec;
use crate::error::{Error, Result};
use crate::hdf5;

/// A tomographic scan. Each array of views is (views, rows, detectors).
#[derive(Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The views of the object.
    pub data: Array,
    /// Views without the object.
    pub flats: Option<Array>,
    /// Views without the beam.
    pub darks: Option<Array>,
    /// The angle of each view, and whether it is in degrees, if the file says.
    pub angles: Option<(Array, Option<bool>)>,
}

impl Exchange {
    /// Reads a file of this layout. Any other file gives its one array as the data.
    pub fn read(path: &Path) -> std::result::Result<Self, Error> {
        let is_hdf5 = Codec::of(path).is_ok_and(|codec| codec.name == hdf5::CODEC.name);
        let opened = is_hdf5.then(|| hdf5::open(path).ok()).flatten();
        let found = opened.map(|(file, length)| Self::of(&file, length));
        match found.transpose().map_err(|fault| fault.in_file(path))? {
            Some(Some(exchange)) => Ok(exchange),
            _ => crate::read(path).map(|data| Self {
                data,
                flats: None,
                darks: None,
                angles: None,
            }),
        }
    }

    fn of(file: &File, length: u64) -> Result<Option<Self>> {
        let read = |name: &str, attribute: &str| -> Result<Option<(Array, String)>> {
            let Ok(dataset) = file.dataset(&format!("exchange/{name}")) else {
                return Ok(None);
            };
            let attributes = dataset.attrs()?;
            let text = attributes.get(attribute).and_then(|value| value.as_str());
            let text = text.unwrap_or_default().to_lowercase();
            Ok(Some((hdf5::array(&dataset, length)?, text)))
        };
        let views = |name: &str| -> Result<Option<Array>> {
            Ok(read(name, "axes")?.map(|(array, axes)| {
                match array.shape.len() == 3 && axes.starts_with("y:") {
                    true => array.permuted(&[1, 0, 2]),
                    false => array,
                }
            }))
        };
        let Some(data) = views("data")? else {
            return Ok(None);
        };
        let is_degrees = |units: String| (!units.is_empty()).then(|| units.starts_with("deg"));
        Ok(Some(Self {
            data,
            flats: views("data_white")?,
            darks: views("data_dark")?,
            angles: read("theta", "units")?.map(|(angles, units)| (angles, is_degrees(units))),
        }))
    }
}

impl Metadata {
    /// Gives a slice the spacing of the detectors, and a stack that of their rows too, if the views'
    /// own says what that is. Returns whether it does.
    pub fn space_as_slices_of(&mut self, views: &Self, is_stack: bool) -> bool {
        let Some((&width, rows)) = views.axes.get(1..).and_then(<[Axis]>::split_last) else {
            return false;
        };
        let is_known = width.role == Role::Space && width.step.is_some();
        if is_known {
            self.axes = [if is_stack { rows } else { &[] }, &[width; 2]].concat();
        }
        is_known
    }
}
