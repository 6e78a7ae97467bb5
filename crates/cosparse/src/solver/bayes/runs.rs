//! The sampler's variances, which may come in runs.
//!
//! Where neighbouring columns are alike, as in a blur or a spectrum, neighbouring entries often are
//! too, and independent variances would explain a plateau by a few spikes. So each entry copies
//! its predecessor's variance with some probability. That probability is sampled with the rest,
//! and is zero unless the data show runs.

use rand::RngExt;

use super::Beliefs;
use super::mixture::{Cavity, RUNGS};
use crate::linalg::random::Generator;

/// The probabilities of copying, each with its prior probability.
const COPYING: [(f64, f64); 6] = [
    (0.0, 0.5),
    (0.2, 0.1),
    (0.45, 0.1),
    (0.7, 0.1),
    (0.85, 0.1),
    (0.93, 0.1),
];

/// Each entry's variance, and the probability that it is a copy.
pub struct Runs {
    variances: Vec<f64>,
    copying: f64,
}

impl Runs {
    /// Starts from these variances, with no runs.
    pub fn new(variances: Vec<f64>) -> Self {
        Self {
            variances,
            copying: 0.0,
        }
    }

    /// Redraws the variance of entry `j`, given its cavity and its neighbours, and returns it.
    pub fn redraw(
        &mut self,
        j: usize,
        cavity: Cavity,
        bands: &[u32],
        beliefs: &Beliefs,
        generator: &mut Generator,
    ) -> f64 {
        let (window, weights) = beliefs.mixture(bands[j]);
        let shares = &mut [0.0; RUNGS][..window.len()];
        window.likelihoods(&[cavity], shares);
        (shares.iter_mut().zip(weights)).for_each(|(share, weight)| *share *= weight);
        for neighbour in [j.wrapping_sub(1), j + 1] {
            if bands.get(neighbour) == Some(&bands[j]) {
                let same = window.component(self.variances[neighbour]);
                shares[same] *=
                    1.0 + self.copying / ((1.0 - self.copying) * weights[same].max(1e-4));
            }
        }
        self.variances[j] = window.variances[choose(shares, generator)];
        // True zeros could leave too few columns to fit exact data, and then every entry would flare.
        self.variances[j].max(window.variances[1] / 16.0)
    }

    /// Redraws the probability of copying.
    pub fn redraw_copying(&mut self, bands: &[u32], beliefs: &Beliefs, generator: &mut Generator) {
        let mut scores = COPYING.map(|(_, prior)| prior.ln());
        let mut products = [1.0; COPYING.len()];
        for j in (1..bands.len()).filter(|&j| bands[j] == bands[j - 1]) {
            let (window, weights) = beliefs.mixture(bands[j]);
            let [before, own] = [j - 1, j].map(|j| window.component(self.variances[j]));
            let surprise = if before == own {
                1.0 / weights[own].max(1e-4)
            } else {
                0.0
            };
            for (k, (copying, _)) in COPYING.into_iter().enumerate() {
                products[k] *= 1.0 - copying + copying * surprise;
                if !(1e-100..1e100).contains(&products[k]) {
                    scores[k] += std::mem::replace(&mut products[k], 1.0).ln();
                }
            }
        }
        (scores.iter_mut().zip(products)).for_each(|(score, product)| *score += product.ln());
        let best = scores.into_iter().fold(f64::MIN, f64::max);
        self.copying = COPYING[choose(&scores.map(|score| (score - best).exp()), generator)].0;
    }
}

/// An index, with a probability in proportion to its share.
fn choose(shares: &[f64], generator: &mut Generator) -> usize {
    let mut left = generator.random::<f64>() * shares.iter().sum::<f64>();
    let passed = shares.iter().position(|share| {
        left -= share;
        left <= 0.0
    });
    passed.unwrap_or(0)
}
