//! Moves among a few entries, which cost nothing that grows with the problem.
//!
//! All that the data say about these entries, given the rest, lies in `Aᴴ C⁻¹ A` and `Aᴴ C⁻¹ r` for
//! their columns. So they can be redrawn many times without touching the whole covariance `C`.

use rand::RngExt;

use super::algebra::whitened::cavity;
use super::average::Sample;
use super::mixture::{Cavity, Domain, Ladder, Window};
use crate::Scalar;
use crate::linalg::random::Generator;

/// The most entries in a panel.
pub const WIDTH: usize = 16;
/// A site is at most this much wider than its cavity; a wider one is recentred instead.
const WIDEST_SITE: f64 = 1e5;
/// An entry that was recentred by more than this factor would take all the digits with it if it moved.
const MOST_MOVABLE: f64 = 1e3;

/// The Gaussian that stands for an entry's prior.
#[derive(Clone, Copy, Default)]
pub struct Site<W> {
    pub mean: W,
    pub variance: f64,
    /// The variance of the centred Gaussian that has the same effect on this entry.
    pub drawn: f64,
}

/// Some entries, and what the data say about them.
#[derive(Clone, Default)]
pub struct Panel<W> {
    /// The columns of `Aᴴ C⁻¹ A`.
    pub gram: [[W; WIDTH]; WIDTH],
    /// `Aᴴ C⁻¹ r`.
    pub scores: [W; WIDTH],
    pub sites: [Site<W>; WIDTH],
    /// How far `ln det C + rᴴ C⁻¹ r` has changed.
    pub deviance: f64,
}

impl<W: Scalar<Part = f64>> Panel<W> {
    #[inline(always)]
    fn reading(&self, i: usize) -> (W, f64) {
        let Site { mean, variance, .. } = self.sites[i];
        cavity(self.gram[i][i].real(), self.scores[i], mean, variance)
    }

    /// Gives entry `i` a new site, by Sherman and Morrison's formula.
    #[inline(always)]
    fn replace(&mut self, i: usize, new: Site<W>) {
        let ((reading, c), old) = (self.reading(i), self.sites[i]);
        // This form of the denominator stays positive.
        let ratio = (c + old.variance) / (c + new.variance);
        let factor = (new.variance - old.variance) * ratio;
        let shift = self.scores[i].scaled(factor) + (new.mean - old.mean).scaled(ratio);
        let own = self.gram[i];
        for k in 0..WIDTH {
            self.scores[k] -= shift * own[k];
            subtract(&mut self.gram[k], own[k].conjugate().scaled(factor), &own);
        }
        self.sites[i] = new;
        let misfit = |site: Site<W>| (reading - site.mean).modulus_sq() / (c + site.variance);
        self.deviance += misfit(new) - misfit(old) - ratio.ln();
    }

    /// The posterior of the first `count` entries under the present sites; their scores follow the means.
    pub fn sample(&self, count: usize, evidence: f64) -> Sample<W> {
        let mean = |i: usize| self.sites[i].mean + self.scores[i].scaled(self.sites[i].variance);
        let variance = |i: usize| 1.0 / (1.0 / self.sites[i].variance + 1.0 / self.reading(i).1);
        Sample {
            mean: (0..count)
                .map(mean)
                .chain(self.scores[..count].iter().copied())
                .collect(),
            variance: (0..count).map(variance).collect(),
            noise: 0.0,
            evidence,
        }
    }

    #[inline(always)]
    pub fn set_variance(&mut self, i: usize, drawn: f64) {
        let (reading, c) = self.reading(i);
        let variance = drawn.min(WIDEST_SITE * c);
        if variance < drawn || variance != self.sites[i].variance || drawn != self.sites[i].drawn {
            let mean = reading.scaled((drawn - variance) / (drawn + c));
            let site = Site {
                mean,
                variance,
                drawn,
            };
            self.replace(i, site);
        }
    }

    /// Nothing tells apart columns of one band that differ only by a phase, so any order of them is as likely.
    pub fn share_among_twins(&self, sample: Sample<W>, band: impl Fn(usize) -> u32) -> Sample<W> {
        let (mut shared, count) = (sample.clone(), sample.variance.len());
        for i in 0..count {
            let own = self.gram[i][i].real();
            let is_near = |value: f64| (value - own).abs() <= 1e-6 * own;
            let twins = Vec::from_iter((0..count).filter(|&k| {
                band(k) == band(i)
                    && is_near(self.gram[k][k].real())
                    && is_near(self.gram[k][i].modulus())
            }));
            if twins.len() > 1 && own > 0.0 {
                let amount = |k: usize| {
                    sample.mean[k] * self.gram[k][i].scaled(1.0 / self.gram[k][i].modulus())
                };
                let share = 1.0 / twins.len() as f64;
                let mean = twins.iter().map(|&k| amount(k)).sum::<W>().scaled(share);
                let squares = twins
                    .iter()
                    .map(|&k| sample.variance[k] + (amount(k) - mean).modulus_sq());
                (shared.mean[i], shared.variance[i]) = (mean, share * squares.sum::<f64>());
            }
        }
        shared
    }

    /// Widens the `first` entry, and then those of `count` that save the most deviance, while that is
    /// more than their `cost`. Returns their number, unless they are too many to be sparse.
    pub fn grow(&mut self, first: usize, count: usize, variance: f64, cost: f64) -> Option<usize> {
        let mut next = first;
        for size in 1..=WIDTH / 3 {
            self.set_variance(next, variance);
            let saving = |i: usize| {
                let (reading, c) = self.reading(i);
                reading.modulus_sq() * variance / (c * (c + variance)) - (variance / c).ln_1p()
            };
            let savings = (0..count)
                .filter(|&i| self.sites[i].drawn < variance)
                .map(|i| (saving(i), i));
            match savings.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((saving, i)) if saving > cost => next = i,
                _ => return self.deviance.is_finite().then_some(size),
            }
        }
        None
    }

    /// Redraws the variance of entry `i` from a mixture, given all the others.
    ///
    /// Returns the likelihood of its reading under the whole mixture, over that under its new site.
    #[inline(always)]
    pub fn redraw(
        &mut self,
        i: usize,
        (window, weights): (&Window, &[f64]),
        room: &mut Ladder,
        generator: &mut Generator,
    ) -> f64 {
        let (reading, c) = self.reading(i);
        let cavity = Cavity {
            square: reading.modulus_sq(),
            is_negative: window.domain == Domain::Nonnegative && reading.real() < 0.0,
            variance: c,
            ..Cavity::default()
        };
        let likelihoods = &mut room[..window.len()];
        window.likelihoods(&[cavity], likelihoods);
        let shares = || likelihoods.iter().zip(weights).map(|(p, w)| p * w);
        let total: f64 = shares().sum();
        let mut left = generator.random::<f64>() * total;
        let passed = shares().position(|share| {
            left -= share;
            left <= 0.0
        });
        let component = passed.unwrap_or(0);
        // True zeros could leave too few columns to fit exact data, and then every entry would flare.
        let drawn = window.variances[component].max(window.variances[1] / 16.0);
        self.set_variance(i, drawn);
        let mut ratio = total / likelihoods[component];
        let narrowing = (c + self.sites[i].variance) / (c + drawn);
        if narrowing < 1.0 {
            let gain = narrowing.ln() - (1.0 - narrowing) * cavity.square / (c + drawn);
            ratio *= (window.half() * gain).exp();
        }
        ratio
    }

    /// Offers two entries with the same prior each other's variance, by Metropolis's rule.
    ///
    /// This moves a spike to a like column in one step. Single redraws would have to pass through
    /// having both or neither, and at low noise each is unlikely.
    #[inline(always)]
    pub fn exchange(&mut self, i: usize, k: usize, half: f64, generator: &mut Generator) {
        let (first, second) = (self.sites[i], self.sites[k]);
        // Twin columns would make the pair's matrix singular.
        let [a, e] = [i, k].map(|j| self.gram[j][j].real() * (1.0 + 1e-9));
        let matters = (a * first.drawn).max(e * second.drawn) > 0.2;
        let is_pinned = |site: Site<W>| site.drawn > MOST_MOVABLE * site.variance;
        if first.drawn == second.drawn || !matters || is_pinned(first) || is_pinned(second) {
            return;
        }
        let b = self.gram[k][i];
        let inverse = 1.0 / (a * e - b.modulus_sq());
        let (p, q) = (self.scores[i], self.scores[k]);
        let r = first.mean + (p.scaled(e) - b * q).scaled(inverse);
        let s = second.mean + (q.scaled(a) - b.conjugate() * p).scaled(inverse);
        let shared = b.scaled(-inverse);
        // The determinant and the quadratic form of the pair of readings, under these variances.
        let fit = |u: f64, v: f64| {
            let u = e * inverse - first.variance + u;
            let v = a * inverse - second.variance + v;
            let determinant = u * v - shared.modulus_sq();
            let form = v * r.modulus_sq() + u * s.modulus_sq() - 2.0 * r.real_product(shared * s);
            (determinant, form / determinant)
        };
        let now = fit(first.drawn, second.drawn);
        let then = fit(second.drawn, first.drawn);
        let odds = half * ((now.0 / then.0).ln() + now.1 - then.1);
        if odds > -12.0 && then.0 > 0.0 && generator.random::<f64>() < odds.exp() {
            let (rising, falling) = if first.drawn < second.drawn {
                (i, k)
            } else {
                (k, i)
            };
            let wide = first.drawn.max(second.drawn);
            self.set_variance(rising, wide);
            self.set_variance(falling, first.drawn.min(second.drawn));
            // Its cavity is narrower now, so it may need recentring.
            self.set_variance(rising, wide);
        }
    }
}

/// `target -= factor · other`.
#[inline(always)]
fn subtract<W: Scalar>(target: &mut [W; WIDTH], factor: W, other: &[W; WIDTH]) {
    for k in 0..WIDTH {
        target[k] -= factor * other[k];
    }
}
