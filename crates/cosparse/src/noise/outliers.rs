//! A few measurements that have nothing to do with the signal.

use std::sync::Arc;

use super::{Gaussian, Kind, Observation, Term};
use crate::Result;
use crate::error::ensure;

/// The logarithm of how many times wider than the noise the outliers are taken to spread.
const SPREAD: f64 = 2.0;
/// A search that found none still allows for this share.
const RAREST: f64 = 1e-4;

pub(super) const KIND: Kind = Kind {
    name: "outliers",
    sets_level: false,
    build: |arguments| Ok(Arc::new(Outliers::new(arguments.number("share", None)?)?)),
    learn: |evidence, noise| {
        let share = evidence.outliers.map(|share| share.min(0.5));
        share
            .into_iter()
            .for_each(|share| noise.insert(Arc::new(Outliers { share })));
    },
};

/// A measurement counts for little if it misses by far more than its neighbours do.
#[derive(Clone, Copy, Debug)]
pub struct Outliers {
    share: f64,
}

impl Outliers {
    /// This share of the measurements are outliers.
    pub fn new(share: f64) -> Result<Self> {
        ensure!(
            (0.0..=0.5).contains(&share),
            "share must be from 0 to 0.5, but is {share}"
        );
        Ok(Self { share })
    }
}

impl Term for Outliers {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        vec![("share", vec![self.share])]
    }

    fn approximate(&self, seen: &Observation, gaussian: Gaussian) -> Gaussian {
        // The squared miss at which a mixture of the two gives even odds. The weight falls more
        // gently than the mixture's, so that an estimate can still reach a sample that is right.
        let even = 2.0 * (SPREAD - self.share.max(RAREST).ln());
        let miss = ((gaussian.datum - seen.mean) / seen.misfit).powi(2) / even;
        let weight = if miss.is_nan() {
            gaussian.weight
        } else {
            gaussian.weight / (1.0 + miss * miss)
        };
        Gaussian { weight, ..gaussian }
    }
}
