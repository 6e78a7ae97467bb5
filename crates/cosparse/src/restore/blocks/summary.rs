//! What a survey needs of each block, and the sketch of the whole that it builds from that.
//!
//! The statistics of an array depend only on its bounds and on samples at places that its shape
//! fixes. So a sketch that holds just those gives the very numbers that the whole would.

use super::{Block, Blocks, Span, Task};
use crate::array::{NO_BOUNDS, Planes, Region, Shape, joined, point, rank, sample_positions};
use crate::error::ensure;
use crate::noise;
use crate::restore::hole_map::HoleMap;
use crate::{Result, Scalar};

/// What a survey needs of a block. The fields are public so that it can be sent elsewhere.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Where the block lies.
    pub span: Span,
    /// For each real plane, its bounds and then its samples at the survey's places.
    pub values: Vec<f64>,
    /// For each real plane, coarse maps of its holes.
    pub marks: Vec<u8>,
}

/// A summary that is read plane by plane.
struct Reader<'a> {
    region: Region,
    /// The index of each of the block's places among the whole's.
    places: Vec<usize>,
    values: &'a [f64],
    marks: &'a [u8],
}

/// The planes of a range of channels, of which only the bounds and the samples at some places can be read.
pub(super) struct Sketch<'a> {
    shape: Shape,
    places: &'a [usize],
    values: Vec<Vec<f64>>,
    bounds: Vec<(f64, f64)>,
    /// Each plane's [`Blocks::maps`].
    pub maps: Vec<Vec<HoleMap>>,
}

impl Blocks<'_> {
    /// Checks a block, and returns what the survey needs of it.
    pub fn summarise<T: Scalar>(&self, block: &Block<T>) -> Result<Summary> {
        let (part, holes) = self.open(block)?;
        let (shape, corner) = (part.layout.shape, part.region.corner());
        let within = |place: usize| {
            let [z, y, x] = point(self.layout.shape, place);
            ((z - corner[0]) * shape[1] + y - corner[1]) * shape[2] + x - corner[2]
        };
        let places: Vec<usize> = self.places(&part.region).into_iter().map(within).collect();
        let (mut values, mut marks) = (Vec::new(), Vec::new());
        let planes: &dyn Planes = &part
            .layout
            .all()
            .view(block.samples)
            .without(holes.as_deref());
        for plane in 0..planes.count() {
            values.extend(<[f64; 2]>::from(planes.bounds_of(plane)));
            for run in places.chunk_by(|a, b| a + 1 == *b) {
                let start = values.len();
                values.resize(start + run.len(), 0.0);
                planes.read(plane, run[0], &mut values[start..]);
            }
            for mut map in self.maps(&part.region) {
                map.take(planes, plane);
                marks.extend(map.marks);
            }
        }
        Ok(Summary {
            span: block.span.clone(),
            values,
            marks,
        })
    }

    /// The row-major positions, in order, of the samples in a region that the statistics read.
    pub(super) fn places(&self, region: &Region) -> Vec<usize> {
        let shape = self.layout.shape;
        let is_inside = |&place: &usize| {
            let mut coordinates = point(shape, place).into_iter().zip(&region.0);
            coordinates.all(|(coordinate, range)| range.contains(&coordinate))
        };
        let mut places: Vec<usize> = sample_positions(shape).filter(is_inside).collect();
        for patch in noise::regions(shape) {
            let shared = Region(std::array::from_fn(|axis| {
                let (a, b) = (&patch.0[axis], &region.0[axis]);
                a.start.max(b.start)..a.end.min(b.end)
            }));
            let line = |start: usize| start..start + shared.width();
            places.extend(shared.lines(shape).flat_map(line));
        }
        places.sort_unstable();
        places.dedup();
        places
    }

    /// The empty maps of a region's holes: by cubes and, in an image, by rows and by columns.
    fn maps(&self, region: &Region) -> Vec<HoleMap> {
        if !matches!(self.job.task, Task::Inpaint) {
            return Vec::new();
        }
        let axes = [1, 2].into_iter().filter(|_| rank(self.layout.shape) == 2);
        let lines = axes.map(|axis| HoleMap::of_lines(axis, region));
        let cubes = HoleMap::new([self.cell(); 3], region);
        [cubes].into_iter().chain(lines).collect()
    }
}

impl<'a> Sketch<'a> {
    /// The sketch of `count` planes. `places` are those of the whole.
    pub fn new(
        blocks: &Blocks,
        places: &'a [usize],
        parts: &'a [Summary],
        count: usize,
    ) -> Result<Self> {
        let reader = |summary: &'a Summary| {
            let region = blocks.part(&summary.span)?.region;
            let index = |place| places.partition_point(|&other| other < place);
            Ok(Reader {
                places: blocks.places(&region).into_iter().map(index).collect(),
                region,
                values: &summary.values,
                marks: &summary.marks,
            })
        };
        let mut readers: Vec<Reader> = parts.iter().map(reader).collect::<Result<_>>()?;
        let mut sketch = Sketch {
            shape: blocks.layout.shape,
            places,
            values: Vec::new(),
            bounds: Vec::new(),
            maps: Vec::new(),
        };
        for _ in 0..count {
            let (mut values, mut bounds) = (vec![0.0; places.len()], NO_BOUNDS);
            let mut maps = blocks.maps(&blocks.whole());
            for reader in &mut readers {
                let own = take(&mut reader.values, 2 + reader.places.len())?;
                bounds = joined(bounds, (own[0], own[1]));
                let samples = reader.places.iter().zip(&own[2..]);
                samples.for_each(|(&place, &value)| values[place] = value);
                for map in &mut maps {
                    let mut part = map.of_part(&reader.region);
                    part.marks = take(&mut reader.marks, part.marks.len())?.to_vec();
                    map.absorb(&part);
                }
            }
            sketch.values.push(values);
            sketch.bounds.push(bounds);
            sketch.maps.push(maps);
        }
        Ok(sketch)
    }
}

impl Planes for Sketch<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn count(&self) -> usize {
        self.values.len()
    }

    fn read(&self, plane: usize, start: usize, out: &mut [f64]) {
        let first = self.places.partition_point(|&place| place < start);
        let last = self.places.get(first + out.len() - 1);
        assert_eq!(last, Some(&(start + out.len() - 1)), "not in the sketch");
        out.copy_from_slice(&self.values[plane][first..][..out.len()]);
    }

    fn known_bounds(&self, plane: usize) -> Option<(f64, f64)> {
        Some(self.bounds[plane])
    }
}

fn take<'a, V>(rest: &mut &'a [V], len: usize) -> Result<&'a [V]> {
    ensure!(len <= rest.len(), "a summary is of another array or task");
    let (taken, left) = rest.split_at(len);
    *rest = left;
    Ok(taken)
}
