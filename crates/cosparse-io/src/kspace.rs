//! The layouts in which MRI's tools keep k-space, trajectories, maps and images.
//!
//! BART gives each meaning an axis. fastMRI has slices, coils, rows and columns, in a dataset named
//! `kspace`. Any other array has its coils first.

use std::path::Path;

use crate::array::Array;
use crate::bart::{self, COIL_AXIS};
use crate::codec::Codec;
use crate::conform::MAGNITUDES;
use crate::error::{Error, Result, require};
use crate::read::read;
use crate::variable::split_variable;
use crate::words::shape_text;
use crate::{hdf5, nifti};

/// Where BART keeps the sets of maps. Its later axes hold echoes, frames, slices and the like.
const SETS_AXIS: usize = 4;

fn is_in(path: &Path, codec: &Codec) -> bool {
    Codec::of(split_variable(path).0).is_ok_and(|own| own.name == codec.name)
}

/// Whether an array's file says that it has several coils, as only BART's can.
pub fn has_coils(path: &Path, array: &Array) -> bool {
    is_in(path, &bart::CODEC) && array.metadata.file_shape.get(COIL_AXIS) > Some(&1)
}

/// An array in BART's layout, with every axis up to that of the sets.
fn with_bart_axes(array: Array) -> Array {
    let mut shape = array.shape.clone();
    shape.resize(shape.len().max(SETS_AXIS + 1), 1);
    array.reshaped(&shape)
}

/// The array with these axes first, and the others after them in their order.
fn with_first(array: Array, first: &[usize]) -> Array {
    let rest = (0..array.shape.len()).filter(|axis| !first.contains(axis));
    let axes = Vec::from_iter(first.iter().copied().chain(rest));
    array.permuted(&axes)
}

fn long(sides: &[usize]) -> Vec<usize> {
    sides.iter().copied().filter(|&side| side > 1).collect()
}

/// The frequencies of samples that lie off the grid.
#[derive(Debug)]
pub struct Trajectory {
    /// The coordinates of one sample after another.
    pub points: Vec<f64>,
    samples: Vec<usize>,
    /// Which of BART's three axes of space those are.
    axes: Vec<usize>,
}

impl Trajectory {
    /// In BART's format the three coordinates come first, and one that is always zero is left out.
    /// In any other they come last.
    pub fn read(path: &Path) -> std::result::Result<Self, Error> {
        let array = read(path)?;
        Self::new(array, is_in(path, &bart::CODEC)).map_err(|fault| fault.in_file(path))
    }

    fn new(mut array: Array, is_bart: bool) -> Result<Self> {
        if is_bart {
            let others = Vec::from_iter(1..array.shape.len());
            array = with_first(array, &others);
        }
        let mut samples = array.shape.clone();
        let count = samples.pop().unwrap_or(0);
        require!(
            (2..=3).contains(&count),
            "a trajectory has 2 or 3 coordinates along its {} axis, but this has {count}",
            if is_bart { "first" } else { "last" }
        );
        let values = array.entries::<cosparse::c64>();
        require!(
            values.iter().all(|value| value.im == 0.0),
            "a trajectory must be real"
        );
        let is_used = |&axis: &usize| {
            values[axis..]
                .iter()
                .step_by(count)
                .any(|value| value.re != 0.0)
        };
        let used = Vec::from_iter((0..count).filter(is_used));
        let axes = if is_bart && used.len() == 2 {
            used
        } else {
            (0..count).collect()
        };
        let points = values
            .chunks(count)
            .flat_map(|point| axes.iter().map(|&axis| point[axis].re));
        Ok(Self {
            points: points.collect(),
            samples: long(&samples),
            axes,
        })
    }
}

/// A scan's samples, and how its images are to be laid out.
#[derive(Debug)]
pub struct Kspace {
    /// Of the shape (slices, coils, frequencies along each axis) or (slices, coils, samples).
    pub samples: Array,
    /// The sides of the axes that hold separate slices.
    slices: Vec<usize>,
    /// The place of each of those in the result, and then of each of the image's.
    places: Vec<usize>,
    is_bart: bool,
}

impl Kspace {
    /// Reads k-space, in which `slice_axis` holds separate slices besides any that its layout has.
    pub fn read(
        path: &Path,
        trajectory: Option<&Trajectory>,
        slice_axis: Option<usize>,
    ) -> std::result::Result<Self, Error> {
        let is_hdf5 = is_in(path, &hdf5::CODEC);
        let is_fastmri = is_hdf5
            && match split_variable(path) {
                (file, None) => {
                    hdf5::open(file).is_ok_and(|(file, _)| file.dataset("kspace").is_ok())
                }
                (_, name) => name == Some("kspace"),
            };
        let mut named = split_variable(path).0.as_os_str().to_owned();
        named.push(":kspace");
        let array = read(if is_fastmri { Path::new(&named) } else { path })?;
        let is_stack = is_fastmri && array.shape.len() > 2 && trajectory.is_none();
        let slice_axis = slice_axis.or(is_stack.then_some(0));
        Self::new(array, is_in(path, &bart::CODEC), trajectory, slice_axis)
            .map_err(|fault| fault.in_file(path))
    }

    fn new(
        array: Array,
        is_bart: bool,
        trajectory: Option<&Trajectory>,
        slice_axis: Option<usize>,
    ) -> Result<Self> {
        let text = shape_text(&array.shape);
        require!(
            array.is_complex(),
            "k-space is complex, but this array is real"
        );
        require!(
            slice_axis.is_none_or(|axis| axis < array.shape.len()),
            "its shape is {text}, which has no such axis of slices"
        );
        let array = if is_bart {
            with_bart_axes(array)
        } else {
            array
        };
        let shape = array.shape.clone();
        let holds_slices =
            |axis: &usize| Some(*axis) == slice_axis || (is_bart && *axis > COIL_AXIS);
        let (slices, mut own): (Vec<_>, Vec<_>) = (0..shape.len()).partition(holds_slices);
        let sides = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| shape[axis]));
        let is_one_coil = match trajectory {
            Some(trajectory) => long(&sides(&own)) == trajectory.samples,
            None => own.len() == 2,
        };
        let coils = match is_bart {
            true => own.pop_if(|&mut axis| axis == COIL_AXIS),
            false => (!is_one_coil && !own.is_empty()).then(|| own.remove(0)),
        };
        own.retain(|&axis| shape[axis] > 1);
        let (frequencies, image) = match trajectory {
            Some(trajectory) => {
                require!(
                    sides(&own) == trajectory.samples,
                    "its shape is {text}, but the trajectory has {} samples",
                    shape_text(&trajectory.samples)
                );
                let first = if is_bart { 0 } else { shape.len() };
                let axes = trajectory.axes.iter().map(|axis| first + axis);
                (vec![sides(&own).iter().product()], axes.collect())
            }
            None => {
                require!(
                    (2..=3).contains(&own.len()),
                    "its shape is {text}, but k-space on a grid has 2 or 3 axes besides its coils: \
                     name an axis of slices, or give a trajectory"
                );
                (sides(&own), own)
            }
        };
        // Slices among the samples' axes may be in the image's way.
        let place = |&axis: &usize| match is_bart && image.contains(&axis) {
            true => bart::SLICE_AXIS,
            false => axis,
        };
        let places = slices
            .iter()
            .map(place)
            .chain(image.iter().copied())
            .collect();
        let counts = [
            sides(&slices).iter().product(),
            coils.map_or(1, |axis| shape[axis]),
        ];
        let samples = with_first(array, &[&slices[..], coils.as_slice()].concat());
        Ok(Self {
            samples: samples.reshaped(&[&counts[..], &frequencies].concat()),
            slices: sides(&slices),
            places,
            is_bart,
        })
    }

    /// The shape in which images of this shape are written to a file.
    pub fn result_shape(&self, image: &[usize], path: &Path) -> Vec<usize> {
        let mut shape = vec![1; self.places.iter().max().map_or(0, |last| last + 1)];
        (self.places.iter().zip(self.slices.iter().chain(image)))
            .for_each(|(&at, &side)| shape[at] *= side);
        match self.is_bart && is_in(path, &bart::CODEC) {
            true => shape,
            false => long(&shape),
        }
    }

    /// The images, one slice after another, with their axes in the order that the file had them.
    pub fn result(&self, mut images: Array, path: &Path) -> Array {
        // NIfTI holds complex numbers, but most of its viewers do not.
        if is_in(path, &nifti::CODEC) {
            images.convert(images.is_single(), false);
            images.metadata.change = Some(MAGNITUDES);
        }
        let image = images.shape[1..].to_vec();
        let mut order = Vec::from_iter(0..self.places.len());
        order.sort_by_key(|&axis| self.places[axis]);
        let images = images.reshaped(&[&self.slices[..], &image].concat());
        images
            .permuted(&order)
            .reshaped(&self.result_shape(&image, path))
    }
}

/// Reads the maps for a scan's images, in the shape (slices, sets, coils, pixels).
///
/// In BART's format they have its layout, and in any other their axes are in that order already.
pub fn read_maps(path: &Path, scan: &Kspace, image: &[usize]) -> std::result::Result<Array, Error> {
    let mut maps = read(path)?;
    let text = shape_text(&maps.shape);
    if is_in(path, &bart::CODEC) {
        maps = with_bart_axes(maps);
        let is_slices = |axis: &usize| {
            *axis > SETS_AXIS
                || (scan.is_bart
                    && *axis < COIL_AXIS
                    && scan.places[..scan.slices.len()].contains(axis))
        };
        let slices = (0..maps.shape.len()).filter(is_slices);
        maps = with_first(maps, &Vec::from_iter(slices.chain([SETS_AXIS, COIL_AXIS])));
    }
    let coils = scan.samples.shape[1];
    let needed = |sets: usize| long(&[&scan.slices[..], &[sets, coils], image].concat());
    let checked = || {
        require!(
            [needed(1), needed(2)].contains(&long(&maps.shape)),
            "its shape is {text}, but each of the {} slices needs one or two sets of {coils} maps of {}",
            scan.samples.shape[0],
            shape_text(image)
        );
        Ok(())
    };
    checked()
        .map(|()| maps)
        .map_err(|fault: crate::error::Fault| fault.in_file(path))
}
