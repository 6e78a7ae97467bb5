//! The trained cascade of analysis operators, which denoises images.

pub(crate) mod aligned;
pub(crate) mod conditions;
pub(crate) mod convolution;
pub(crate) mod design;
pub(crate) mod gate;
pub(crate) mod map;
pub(crate) mod network;
pub(crate) mod patches;
pub(crate) mod product;
pub(crate) mod resample;
mod winograd;

use std::fmt;
use std::sync::{Arc, OnceLock};

use self::aligned::Aligned;
pub use self::conditions::Conditions;
use self::design::{ANALYSIS, Design};
use self::network::Network;
use super::{Archive, Patterns, Stored, center};
use crate::Result;
use crate::error::ensure;

/// A small convolutional network: stages of analysis, shrinkage and synthesis on several scales.
///
/// One cascade serves every noise level. [`learn_denoiser`](crate::learn::denoiser::learn_denoiser)
/// trains one, and the functions of [`restore`](crate::restore) use it.
///
/// ```
/// use cosparse::model::{Model, cascade::Cascade};
///
/// let shipped = Model::Cascade(Cascade::shipped());
/// assert!(shipped.to_bytes().len() < 5_000_000);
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

    /// The rows of the first analysis operator, as they act on the patches of a grey image.
    pub fn rows(&self) -> Patterns {
        let Network {
            design, weights, ..
        } = self.network();
        let len = design.patch.pow(2);
        let entry = |at: usize| (design.conditions + at % len) * design.channels + at / len;
        let entries = (0..len * design.channels).map(|at| weights[ANALYSIS][entry(at)].into());
        let mut rows: Vec<f64> = entries.collect();
        // Patches lose their means first, so the rows' own means play no part.
        rows.chunks_exact_mut(len).for_each(center);
        Patterns::new(rows, len, Some(vec![design.patch; 2])).expect("the weights are finite")
    }

    /// Rounds weights to 16 bits, so that a saved cascade is the same cascade.
    pub(crate) fn new(design: Design, weights: &[Aligned]) -> Self {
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
        Self::from_rounded(design, weights.iter().map(round).collect())
    }

    fn from_rounded(design: Design, rounded: Vec<(Vec<i16>, f32)>) -> Self {
        let expand = |(counts, unit): &(Vec<i16>, f32)| {
            let mut matrix = Aligned::zeros(counts.len());
            matrix
                .iter_mut()
                .zip(counts)
                .for_each(|(weight, &count)| *weight = f32::from(count) * unit);
            matrix
        };
        let network = Network::new(design, rounded.iter().map(expand).collect());
        Self(Arc::new(Parts { rounded, network }))
    }

    pub(crate) fn network(&self) -> &Network {
        &self.0.network
    }
}

impl PartialEq for Cascade {
    fn eq(&self, other: &Self) -> bool {
        self.network().design == other.network().design && self.0.rounded == other.0.rounded
    }
}

impl fmt::Debug for Cascade {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cascade").finish_non_exhaustive()
    }
}

impl Stored for Cascade {
    const KIND: &str = "cascade";
    const VERSION: u64 = 2;

    fn store(&self, archive: &mut Archive) {
        let (design, rounded) = (&self.network().design, &self.0.rounded);
        design.store(archive);
        for (index, ((counts, _), own)) in rounded.iter().zip(design.matrices()).enumerate() {
            archive.put(
                &format!("weights_{index}"),
                &[own.rows, own.columns],
                counts,
            );
        }
        let units: Vec<f32> = rounded.iter().map(|(_, unit)| *unit).collect();
        archive.put("units", &[units.len()], &units);
    }

    fn restore(archive: &Archive) -> Result<Self> {
        let (design, numbers) = match archive.version()? {
            1 => Design::version_1(),
            _ => (Design::restore(archive)?, Vec::new()),
        };
        let (units, matrices) = (archive.get::<f32>("units", 1)?.1, design.matrices());
        ensure!(
            units.len() == matrices.len() && units.iter().all(|unit| unit.abs() <= 1.0),
            "a cascade's \"units\" must be {} numbers no larger than 1",
            matrices.len()
        );
        let rounded = matrices.iter().enumerate().map(|(index, own)| {
            let number = numbers.get(index).copied().unwrap_or(index);
            let counts = archive.matrix(&format!("weights_{number}"), [own.rows, own.columns])?;
            Ok((counts, units[number]))
        });
        Ok(Self::from_rounded(design, rounded.collect::<Result<_>>()?))
    }
}
