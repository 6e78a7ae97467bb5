//! Which layers a cascade has. They are data, so one engine and one trainer serve every cascade.

use super::aligned::LANES;
use super::conditions::CONDITIONS;
use super::convolution::MOST_CHANNELS;
use crate::error::ensure;
use crate::model::Archive;
use crate::{Error, Result};

/// Where the first and last operators lie among the weights. Those of the layers follow, in order.
pub(crate) const ANALYSIS: usize = 0;
pub(crate) const SYNTHESIS: usize = 1;
pub(crate) const FIRST_LAYER: usize = 2;

const MOST_LAYERS: usize = 32;
/// The grids below the finest one.
const MOST_HALVINGS: usize = 3;

/// One step between the first operator and the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layer {
    /// `h ← h + S gate(Ω h)`, which has the two matrices `Ω` and `S`.
    Stage,
    /// Sets the features aside, and goes on with so many channels on a grid half as fine.
    Down(usize),
    /// Adds the features to those that were last set aside, and goes on with the sum.
    Up,
}

/// What a matrix of weights does.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// Whether it is a bank of 3x3 filters.
    pub is_filter: bool,
    /// Whether it writes to a sum, so that a cascade with zeros there removes nothing.
    pub is_synthesis: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Design {
    /// The planes that it sees together: 1 or 3.
    pub planes: usize,
    /// The side of the patches that the first and last operators see.
    pub patch: usize,
    /// How many numbers it is told about the noise: none, or all of the conditions.
    pub conditions: usize,
    /// The channels on the finest grid, which has a vector for every 2x2 pixels.
    pub channels: usize,
    pub layers: Vec<Layer>,
}

impl Design {
    /// That of every file of version 1, and the number that such a file gives each matrix.
    pub fn version_1() -> (Self, Vec<usize>) {
        use Layer::{Down, Stage, Up};
        let design = Self {
            planes: 1,
            patch: 8,
            conditions: 0,
            channels: 48,
            layers: vec![Stage, Stage, Down(64), Stage, Stage, Up, Stage, Stage],
        };
        let numbers = vec![0, 1, 4, 5, 6, 7, 2, 8, 9, 10, 11, 3, 12, 13, 14, 15];
        (design, numbers)
    }

    pub fn matrices(&self) -> Vec<Matrix> {
        let matrix = |rows, columns, is_filter, is_synthesis| Matrix {
            rows,
            columns,
            is_filter,
            is_synthesis,
        };
        let (samples, mut aside) = (self.planes * self.patch.pow(2), Vec::new());
        let mut channels = self.channels;
        let mut matrices = vec![
            matrix(self.conditions + samples, channels, false, false),
            matrix(samples, channels, false, true),
        ];
        for layer in &self.layers {
            match *layer {
                Layer::Stage => matrices.extend(
                    [false, true].map(|second| matrix(9 * channels + 1, channels, true, second)),
                ),
                Layer::Down(coarse) => {
                    matrices.push(matrix(4 * channels, coarse, false, false));
                    aside.push(std::mem::replace(&mut channels, coarse));
                }
                Layer::Up => {
                    let fine = aside.pop().expect("the design was checked");
                    matrices.push(matrix(4 * fine, channels, false, true));
                    channels = fine;
                }
            }
        }
        matrices
    }

    /// The pixels along a cell of the coarsest grid. The sides of an image must be multiples of it.
    pub fn cell(&self) -> usize {
        2 << self.depths().max().unwrap_or(0)
    }

    /// How often the grid has been halved after each layer.
    fn depths(&self) -> impl Iterator<Item = isize> {
        self.layers.iter().scan(0, |depth, layer| {
            *depth += match layer {
                Layer::Stage => 0,
                Layer::Down(_) => 1,
                Layer::Up => -1,
            };
            Some(*depth)
        })
    }

    pub fn store(&self, archive: &mut Archive) {
        let numbers = [self.planes, self.patch, self.conditions, self.channels];
        archive.put("design", &[4], &numbers.map(|number| number as i32));
        let layers = self.layers.iter().map(|layer| match *layer {
            Layer::Stage => 0,
            Layer::Down(channels) => channels as i32,
            Layer::Up => -1,
        });
        archive.put("layers", &[self.layers.len()], &Vec::from_iter(layers));
    }

    pub fn restore(archive: &Archive) -> Result<Self> {
        let is_width = |channels: usize| {
            (1..=MOST_CHANNELS).contains(&channels) && channels.is_multiple_of(LANES)
        };
        let widths = format!("a multiple of {LANES} up to {MOST_CHANNELS}");
        let (planes, patch, conditions, channels) = match archive.get::<usize>("design", 1)?.1[..] {
            [a @ (1 | 3), b @ (4 | 6 | 8), c @ (0 | CONDITIONS), d] if is_width(d) => (a, b, c, d),
            _ => {
                return Err(Error::Invalid(format!(
                    "a cascade's \"design\" must be its planes (1 or 3), its patch (4, 6 or 8), its \
                     conditions (0 or {CONDITIONS}) and its channels ({widths})"
                )));
            }
        };
        let layer = |code: i32| match code {
            0 => Ok(Layer::Stage),
            -1 => Ok(Layer::Up),
            1.. if is_width(code as usize) => Ok(Layer::Down(code as usize)),
            _ => Err(Error::Invalid(format!(
                "each of a cascade's \"layers\" must be 0, -1 or {widths}, not {code}"
            ))),
        };
        let codes = archive.get("layers", 1)?.1;
        let design = Self {
            planes,
            patch,
            conditions,
            channels,
            layers: codes.into_iter().map(layer).collect::<Result<_>>()?,
        };
        ensure!(
            design.layers.len() <= MOST_LAYERS
                && (design.depths()).all(|depth| (0..=MOST_HALVINGS as isize).contains(&depth))
                && design.depths().last().unwrap_or(0) == 0,
            "a cascade has at most {MOST_LAYERS} \"layers\", which halve the grid at most \
             {MOST_HALVINGS} times and end on the first one"
        );
        Ok(design)
    }
}
