//! Moves among a few entries, which cost nothing that grows with the problem.
//!
//! All that the data say about these entries, given the rest, lies in `Aᴴ C⁻¹ A` and `Aᴴ C⁻¹ r` for
//! their columns. So they can be redrawn many times before the whole covariance `C` is updated.

use rand::RngExt;

use crate::Scalar;
use crate::linalg::random::Generator;
use crate::solver::bayes::mixture::{Cavity, Ladder, Window};
use crate::solver::bayes::whitened::cavity;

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
#[derive(Clone)]
pub struct Panel<W> {
    /// The columns of `Aᴴ C⁻¹ A`.
    pub gram: [[W; WIDTH]; WIDTH],
    /// `Aᴴ C⁻¹ r`.
    pub scores: [W; WIDTH],
    pub sites: [Site<W>; WIDTH],
}

impl<W: Scalar<Part = f64>> Panel<W> {
    #[inline(always)]
    fn reading(&self, i: usize) -> (W, f64) {
        let Site { mean, variance, .. } = self.sites[i];
        cavity(self.gram[i][i].real(), self.scores[i], mean, variance)
    }

    /// Gives entry `i` a new site, by Sherman and Morrison's formula.
    ///
    /// With `u = C⁻¹ aᵢ`, it returns the multiples of `u uᴴ` that `C⁻¹` loses, and of `u` that
    /// `C⁻¹ r` loses.
    #[inline(always)]
    pub fn replace(&mut self, i: usize, new: Site<W>) -> (f64, W) {
        let (c, old) = (self.reading(i).1, self.sites[i]);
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
        (factor, shift)
    }

    #[inline(always)]
    fn set_variance(&mut self, i: usize, drawn: f64) {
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
            variance: c,
            count: 1.0,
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
pub fn subtract<W: Scalar>(target: &mut [W; WIDTH], factor: W, other: &[W; WIDTH]) {
    for k in 0..WIDTH {
        target[k] -= factor * other[k];
    }
}
