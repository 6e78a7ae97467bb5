//! The trained cascade of analysis operators, which denoises grey images.

pub(crate) mod convolution;
pub(crate) mod gate;
pub(crate) mod map;
pub(crate) mod network;
pub(crate) mod product;
pub(crate) mod resample;
mod winograd;

use std::fmt;
use std::sync::{Arc, OnceLock};

use self::map::Aligned;
use self::network::{ANALYSIS, FINE, Network, shapes};
use self::product::transposed;
use self::resample::{PATCH, PATCH_LEN};
use super::{Archive, Patterns, Stored, center};
use crate::Result;
use crate::error::ensure;
use crate::linalg::vector::cast;

/// A small convolutional network: stages of analysis, shrinkage and synthesis on two scales.
///
/// One cascade serves every noise level. [`learn_denoiser`](crate::learn::denoiser::learn_denoiser)
/// trains one, and the functions of [`restore`](crate::restore) use it.
///
/// ```
/// use cosparse::model::{Model, cascade::Cascade};
///
/// let shipped = Model::Cascade(Cascade::shipped());
/// assert!(shipped.to_bytes().len() < 1_000_000);
/// ```
#[derive(Clone)]
pub struct Cascade(Arc<Parts>);

struct Parts {
    /// Each matrix as a file holds it: whole numbers, and what one of them is worth.
    rounded: Vec<(Vec<i16>, f32)>,
    network: Network,
}

impl Cascade {
    /// The model for photographs that comes with the library.
    pub fn shipped() -> Self {
        static SHIPPED: OnceLock<Cascade> = OnceLock::new();
        // Not `get_or_init`, which would wait forever in a child forked while another thread loads.
        if let Some(cascade) = SHIPPED.get() {
            return cascade.clone();
        }
        let archive = Archive::from_bytes(include_bytes!("image.npz"));
        let cascade = archive.and_then(|archive| Self::restore(&archive));
        let cascade = cascade.expect("the shipped model is valid");
        _ = SHIPPED.set(cascade.clone());
        cascade
    }

    /// The rows of the first analysis operator, which acts on 8×8 patches.
    pub fn rows(&self) -> Patterns {
        let mut rows: Vec<f64> = cast(&transposed(&self.network().weights[ANALYSIS], FINE));
        // Patches lose their means first, so the rows' own means play no part.
        rows.chunks_exact_mut(PATCH_LEN).for_each(center);
        Patterns::new(rows, PATCH_LEN, Some(vec![PATCH; 2])).expect("the weights are finite")
    }

    /// Rounds weights to 16 bits, so that a saved cascade is the same cascade.
    pub(crate) fn new(weights: &[Aligned]) -> Self {
        let round = |matrix: &Aligned| {
            let largest = matrix
                .iter()
                .fold(f32::EPSILON, |most, weight| most.max(weight.abs()));
            let unit = largest / f32::from(i16::MAX);
            (
                matrix
                    .iter()
                    .map(|weight| (weight / unit).round() as i16)
                    .collect(),
                unit,
            )
        };
        Self::from_rounded(weights.iter().map(round).collect())
    }

    fn from_rounded(rounded: Vec<(Vec<i16>, f32)>) -> Self {
        let expand = |(counts, unit): &(Vec<i16>, f32)| {
            let mut matrix = Aligned::zeros(counts.len());
            matrix
                .iter_mut()
                .zip(counts)
                .for_each(|(weight, &count)| *weight = f32::from(count) * unit);
            matrix
        };
        let network = Network::new(rounded.iter().map(expand).collect());
        Self(Arc::new(Parts { rounded, network }))
    }

    pub(crate) fn network(&self) -> &Network {
        &self.0.network
    }
}

impl PartialEq for Cascade {
    fn eq(&self, other: &Self) -> bool {
        self.0.rounded == other.0.rounded
    }
}

impl fmt::Debug for Cascade {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cascade").finish_non_exhaustive()
    }
}

impl Stored for Cascade {
    const KIND: &str = "cascade";

    fn store(&self, archive: &mut Archive) {
        for (index, ((counts, _), shape)) in self.0.rounded.iter().zip(shapes()).enumerate() {
            archive.put(&format!("weights_{index}"), &shape, counts);
        }
        let units: Vec<f32> = self.0.rounded.iter().map(|(_, unit)| *unit).collect();
        archive.put("units", &[units.len()], &units);
    }

    fn restore(archive: &Archive) -> Result<Self> {
        let (units, count) = (archive.get::<f32>("units", 1)?.1, shapes().count());
        ensure!(
            units.len() == count && units.iter().all(|unit| unit.abs() <= 1.0),
            "a cascade's \"units\" must be {count} numbers no larger than 1"
        );
        let matrices = shapes()
            .zip(units)
            .enumerate()
            .map(|(index, (needed, unit))| {
                let name = format!("weights_{index}");
                let (shape, counts) = archive.get(&name, 2)?;
                ensure!(
                    shape == needed,
                    "the array {name:?} must have shape {needed:?}, not {shape:?}"
                );
                Ok((counts, unit))
            });
        matrices.collect::<Result<_>>().map(Self::from_rounded)
    }
}
