//! Noise with a spectrum: correlated in space, in time or across channels.

use std::sync::Arc;

use super::text::rounded;
use super::{Kind, Term, followed, root_mean_square};
use crate::array::{Mixing, Shape, count, point, rank, size};
use crate::error::ensure;
use crate::{Error, Result};

pub(super) const KIND: Kind = Kind {
    name: "correlated",
    sets_level: true,
    build: |arguments| {
        let power = arguments.list("power").unwrap_or_default();
        let shape = arguments.list("shape").unwrap_or_default();
        let shape: Vec<usize> = shape.into_iter().map(|side| side as usize).collect();
        Ok(Arc::new(Correlated::new(
            power,
            &shape,
            arguments.list("mixing"),
        )?))
    },
    learn: followed::learn_spectrum,
};

/// A filter on the noise of the other terms, or if there are none, on noise of unit variance.
#[derive(Clone, Debug)]
pub struct Correlated {
    /// One table for all sources, or one for each.
    power: Vec<f64>,
    shape: Shape,
    mixing: Option<Mixing>,
    /// Each table's largest deviation.
    peaks: Vec<f64>,
    gain: f64,
}

impl Correlated {
    /// `power` is a table of this `shape`, whose axes run evenly from zero to the highest frequency.
    /// Ones change nothing. With no axes it is one number, and the noise is white.
    ///
    /// Across channels, the noise is independent sources times the row-major matrix `mixing`. Each
    /// source may have a table of its own, one after another.
    pub fn new(power: Vec<f64>, shape: &[usize], mixing: Option<Vec<f64>>) -> Result<Self> {
        let singular =
            || Error::Invalid("mixing must be a square matrix that has an inverse".into());
        let mixing = mixing
            .map(|matrix| Mixing::new(matrix).ok_or_else(singular))
            .transpose()?;
        let sources = mixing.as_ref().map_or(1, Mixing::count);
        ensure!(
            shape.len() <= 3
                && !shape.contains(&0)
                && [1, sources]
                    .map(|tables| count(shape).saturating_mul(tables))
                    .contains(&power.len()),
            "power has {} entries, which make neither one table of shape {shape:?}, with up to three axes, nor one for each source",
            power.len()
        );
        ensure!(
            power.iter().all(|power| power.is_finite() && *power >= 0.0),
            "power must be finite and not negative"
        );
        let mut sides = [1; 3];
        sides[3 - shape.len()..].copy_from_slice(shape);
        Ok(Self::of(power, sides, mixing))
    }

    pub(super) fn of(power: Vec<f64>, shape: Shape, mixing: Option<Mixing>) -> Self {
        let tables = || power.chunks(size(shape));
        // The trapezoid rule.
        let width = |at: usize| {
            let places = point(shape, at)
                .into_iter()
                .zip(shape)
                .filter(|(_, side)| *side > 1);
            places
                .map(
                    |(k, side)| if k == 0 || k == side - 1 { 0.5 } else { 1.0 } / (side - 1) as f64,
                )
                .product::<f64>()
        };
        let stds: Vec<f64> = tables()
            .map(|table| {
                table
                    .iter()
                    .enumerate()
                    .map(|(at, power)| width(at) * power)
                    .sum::<f64>()
                    .sqrt()
            })
            .collect();
        let gain = mixing.as_ref().map_or(stds[0], |mixing| {
            let (n, weights) = (mixing.count(), mixing.matrix().iter().enumerate());
            root_mean_square(weights.map(|(at, weight)| weight * stds[at % n % stds.len()]))
                * (n as f64).sqrt()
        });
        Self {
            peaks: tables()
                .map(|table| table.iter().copied().fold(0.0, f64::max).sqrt())
                .collect(),
            power,
            shape,
            mixing,
            gain,
        }
    }

    /// The same filter, times a factor.
    pub(super) fn times(&self, factor: f64) -> Self {
        let power = self
            .power
            .iter()
            .map(|power| power * factor * factor)
            .collect();
        Self::of(power, self.shape, self.mixing.clone())
    }

    /// What it multiplies a sample's standard deviation by.
    pub fn gain(&self) -> f64 {
        self.gain
    }

    /// The number of different spectra.
    pub fn tables(&self) -> usize {
        self.peaks.len()
    }

    /// Whether it correlates nothing but channels.
    pub fn is_white(&self) -> bool {
        size(self.shape) == 1
    }

    pub(crate) fn rank(&self) -> usize {
        rank(self.shape)
    }

    pub(crate) fn mixing(&self) -> Option<&Mixing> {
        self.mixing.as_ref()
    }

    /// The largest factor by which it multiplies any frequency of a source.
    pub fn peak(&self, source: usize) -> f64 {
        self.peaks[source % self.tables()]
    }

    /// The factor at a frequency, each axis's being a share of the highest.
    pub(crate) fn deviation(&self, source: usize, frequency: [f64; 3]) -> f64 {
        let table = &self.power[source % self.tables() * size(self.shape)..];
        interpolated(
            table,
            self.shape,
            std::array::from_fn(|axis| frequency[axis] * (self.shape[axis] - 1) as f64),
        )
        .sqrt()
    }

    /// The same over all directions, at this share of one axis's highest frequency.
    pub fn radial(&self, source: usize, frequency: f64) -> f64 {
        // The axes, and the diagonals between them.
        root_mean_square((1..1usize << self.rank().max(1)).map(|axes| {
            let along = frequency / f64::from(axes.count_ones()).sqrt();
            self.deviation(
                source,
                [4, 2, 1].map(|bit| if axes & bit == 0 { 0.0 } else { along }),
            )
        }))
    }
}

/// A table's value between its entries.
pub(super) fn interpolated(table: &[f64], shape: Shape, place: [f64; 3]) -> f64 {
    let ends = [0, 1, 2].map(|axis| {
        let below = (place[axis] as usize).min(shape[axis] - 1);
        let share = (place[axis] - below as f64).min(1.0);
        [
            (below, 1.0 - share),
            ((below + 1).min(shape[axis] - 1), share),
        ]
    });
    let corner = |corner: usize| {
        let [z, y, x] = [0, 1, 2].map(|axis| ends[axis][corner >> axis & 1]);
        z.1 * y.1 * x.1 * table[(z.0 * shape[1] + y.0) * shape[2] + x.0]
    };
    (0..8).map(corner).sum()
}

impl Term for Correlated {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn is_gaussian(&self) -> bool {
        true
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        let sides = self
            .shape
            .into_iter()
            .skip_while(|&side| side == 1)
            .map(|side| side as f64);
        let mixing = self
            .mixing
            .iter()
            .flat_map(|mixing| mixing.matrix())
            .copied();
        let all = [
            ("power", self.power.clone()),
            ("shape", sides.collect()),
            ("mixing", mixing.collect()),
        ];
        all.into_iter()
            .filter(|(_, values)| !values.is_empty())
            .collect()
    }

    fn as_spectrum(&self) -> Option<&Correlated> {
        Some(self)
    }

    fn summary(&self) -> String {
        let across = self
            .mixing
            .as_ref()
            .map(|mixing| format!("across {} channels", mixing.count()));
        let octaves = (!self.is_white()).then(|| {
            let octave = |octave: i32| {
                root_mean_square(
                    (0..self.tables()).map(|source| self.radial(source, 0.7 / 2f64.powi(octave))),
                )
            };
            format!(
                "by octave, finest first: {}",
                rounded(&[0, 1, 2, 3].map(octave))
            )
        });
        let parts: Vec<String> = across.into_iter().chain(octaves).collect();
        if parts.is_empty() {
            rounded(&self.power)
        } else {
            parts.join("; ")
        }
    }
}
