//! The noise of one channel, or of several that share it, as a sum of terms.

use std::sync::Arc;

use super::{Correlated, Gaussian, KINDS, Observation, Stabiliser, Term, White};
use crate::Result;
use crate::array::Meaning;
use crate::error::ensure;

/// The panels over which [`Likelihood::value`] integrates the gradient.
const PANELS: usize = 64;
/// The Gaussian approximations that a proximal map takes, if there is more than white noise.
const PROX_STEPS: usize = 3;
/// The frequencies, as shares of the highest, at which an inverse problem weighs noise against detail.
const HARMFUL: [f64; 2] = [0.3, 0.7];

/// How one measurement scatters about its mean, and how that is correlated with others.
///
/// The terms' variances add up. All else follows from the Gaussian approximation.
#[derive(Clone, Debug, Default)]
pub struct Likelihood {
    pub(super) terms: Vec<Arc<dyn Term>>,
    /// The kinds that are yet to be learned.
    pub(super) unknown: Vec<&'static str>,
    /// Whether it has a spectrum and no term that adds a variance, so that the spectrum sets the level.
    is_absolute: bool,
    /// The mean of the data from which it was learned.
    pub brightness: f64,
    /// The deviation that was measured at each of several brightnesses, if it was learned.
    pub measured: Vec<(f64, f64)>,
}

impl PartialEq for Likelihood {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:#}") == format!("{other:#}")
    }
}

impl Likelihood {
    /// White noise of a deviation that is known to be valid.
    pub(crate) fn white(std: f64) -> Self {
        Self::default().with(White { std })
    }

    /// The same with one more term, in place of any of the same kind.
    pub fn with(mut self, term: impl Term + 'static) -> Self {
        self.insert(Arc::new(term));
        self
    }

    pub(super) fn insert(&mut self, term: Arc<dyn Term>) {
        self.remove(term.name());
        self.terms.push(term);
        // A term from another crate comes first, so that clipping and outliers apply to it.
        (self.terms).sort_by_key(|term| KINDS.iter().position(|kind| kind.name == term.name()));
        let adds_variance =
            |term: &dyn Term| term.as_spectrum().is_none() && super::sets_level(term.name());
        self.is_absolute = self.spectrum().is_some() && !self.terms().any(adds_variance);
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.terms.retain(|term| term.name() != name);
        self.unknown.retain(|&other| other != name);
    }

    /// Its terms, but for those that are yet to be learned.
    pub fn terms(&self) -> impl Iterator<Item = &dyn Term> {
        self.terms.iter().map(|term| &**term)
    }

    /// The kinds that are named, but yet to be learned.
    pub fn unknown(&self) -> &[&'static str] {
        &self.unknown
    }

    /// Whether it names this kind.
    pub fn has(&self, name: &str) -> bool {
        self.unknown.contains(&name) || self.terms().any(|term| term.name() == name)
    }

    /// Its spectrum, unless it is white and independent between channels.
    pub fn spectrum(&self) -> Option<&Correlated> {
        self.terms().find_map(Term::as_spectrum)
    }

    /// The samples of a signal within which its hum or its drift is found anew, if it has either.
    pub(crate) fn span(&self) -> Option<usize> {
        self.terms().filter_map(Term::span).min()
    }

    /// The standard deviation of a measurement with this mean, outliers apart.
    pub fn std(&self, mean: f64) -> f64 {
        self.level(mean) * self.spectrum().map_or(1.0, Correlated::gain)
    }

    /// The same at the data's own brightness.
    pub fn typical_std(&self) -> f64 {
        self.std(self.brightness)
    }

    /// The deviation of the white noise that its spectrum filters.
    #[inline]
    pub(crate) fn level(&self, mean: f64) -> f64 {
        self.terms().fold(f64::from(self.is_absolute), |sum, term| {
            let own = term.std(mean);
            if own == 0.0 || sum == 0.0 {
                sum + own
            } else {
                own.hypot(sum)
            }
        })
    }

    /// The Gaussian approximation at a mean.
    #[inline]
    pub fn approximate(&self, observation: &Observation) -> Gaussian {
        let plain = Gaussian {
            datum: observation.measured,
            weight: 1.0,
        };
        (self.terms()).fold(plain, |gaussian, term| {
            term.approximate(observation, gaussian)
        })
    }

    /// The approximation for a measurement that is judged on its own, and the deviation.
    fn alone(&self, measured: f64, mean: f64) -> (Gaussian, f64) {
        let std = self.std(mean);
        let observation = Observation {
            measured,
            mean,
            std,
            misfit: std,
        };
        (self.approximate(&observation), std)
    }

    /// The derivative of [`value`](Self::value) with respect to the mean.
    pub fn gradient(&self, measured: f64, mean: f64) -> f64 {
        let (Gaussian { datum, weight }, std) = self.alone(measured, mean);
        weight * ((mean - datum) / std) / std
    }

    /// The negative log-likelihood of a mean, less that of the measurement itself as the mean.
    ///
    /// This is Wedderburn's quasi-likelihood, which is exact for Gaussian and for Poisson noise.
    pub fn value(&self, measured: f64, mean: f64) -> f64 {
        let width = (mean - measured) / PANELS as f64;
        // Two-point Gauss rules.
        let nodes =
            (0..PANELS).flat_map(|i| [-1.0, 1.0].map(|side| i as f64 + 0.5 + side / 12f64.sqrt()));
        nodes
            .map(|at| width / 2.0 * self.gradient(measured, measured + at * width))
            .sum()
    }

    /// The mean that minimises its [`value`](Self::value) plus `(mean - start)² / (2 width²)`.
    pub fn prox(&self, measured: f64, start: f64, width: f64) -> f64 {
        let steps = if self.is_gaussian() { 1 } else { PROX_STEPS };
        (0..steps).fold(start, |mean, _| {
            let (Gaussian { datum, weight }, std) = self.alone(measured, mean);
            match std > 0.0 {
                true => start + (datum - start) * weight / (weight + (std / width).powi(2)),
                false => measured,
            }
        })
    }

    /// Whether its approximation is the same at every mean.
    pub fn is_gaussian(&self) -> bool {
        self.terms().all(|term| term.is_gaussian())
    }

    /// The transform that evens out its variance, if that varies. See [`Term::stabiliser`].
    pub(crate) fn stabiliser(&self, share: f64) -> Option<Box<dyn Stabiliser>> {
        self.terms().find_map(|own| {
            let others = self.terms().filter(|term| term.name() != own.name());
            own.stabiliser(
                others.fold(0.0, |sum, term| term.std(self.brightness).hypot(sum)),
                share,
            )
        })
    }

    pub(crate) fn ensure_suits(&self, is_complex: bool) -> Result<()> {
        ensure!(
            !is_complex
                || !["poisson_gaussian", "clipped"]
                    .iter()
                    .any(|name| self.has(name)),
            "photon noise and clipping are models of real data, but the data is complex"
        );
        Ok(())
    }

    /// The same, with a deviation that is so many times as large.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        let mut scaled = self.clone();
        let levels: Vec<_> = self
            .terms()
            .filter(|term| term.std(self.brightness) > 0.0)
            .collect();
        if let Some(terms) = levels
            .iter()
            .map(|term| term.scaled(factor))
            .collect::<Option<Vec<_>>>()
            .filter(|_| !self.is_absolute)
        {
            terms.into_iter().for_each(|term| scaled.insert(term));
            return scaled;
        }
        let flat = || Correlated::of(vec![factor * factor], [1; 3], None);
        scaled.with(
            self.spectrum()
                .map_or_else(flat, |spectrum| spectrum.times(factor)),
        )
    }

    /// The noise of one of its planes alone, as the white noise that would do as much harm.
    pub(crate) fn marginal(&self, plane: usize, meaning: Meaning) -> Self {
        let Some(spectrum) = self.spectrum() else {
            return self.scaled(meaning.noise_divisor().recip());
        };
        let level = |source| {
            HARMFUL
                .map(|frequency| spectrum.radial(source, frequency))
                .into_iter()
                .fold(0.0, f64::max)
        };
        let factor = match spectrum.mixing() {
            Some(mixing) if meaning == Meaning::Plain => (0..mixing.count())
                .map(|source| mixing.weight(plane, source) * level(source))
                .fold(0.0, f64::hypot),
            // The prior sees the sources, so the noisiest counts.
            Some(mixing) => (0..mixing.count())
                .map(|source| {
                    level(source)
                        * (0..mixing.count())
                            .map(|plane| mixing.weight(plane, source))
                            .fold(0.0, f64::hypot)
                })
                .fold(0.0, f64::max),
            None => level(0),
        };
        self.clone().with(Correlated::of(
            vec![(factor / meaning.noise_divisor()).powi(2)],
            [1; 3],
            None,
        ))
    }

    /// The signal whose measurements have this mean.
    pub(crate) fn unbiased(&self, mean: f64) -> f64 {
        let std = self.std(mean);
        self.terms()
            .fold(mean, |mean, term| term.unbiased(mean, std))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::noise::{Outliers, PoissonGaussian};

    #[test]
    fn the_value_is_the_gaussian_or_the_poisson_deviance() {
        assert!((Likelihood::white(2.0).value(1.0, 7.0) - 4.5).abs() < 1e-12);
        let counts = Likelihood::default().with(PoissonGaussian::new(1.0, 0.0, 0.0).unwrap());
        let deviance = 9.0 - 4.0 - 4.0 * (9f64 / 4.0).ln();
        assert!((counts.value(4.0, 9.0) - deviance).abs() < 1e-8);
    }

    #[test]
    fn the_proximal_map_is_stationary() {
        let counts = Likelihood::default().with(PoissonGaussian::new(2.0, 1.0, 0.0).unwrap());
        let robust = Likelihood::white(3.0).with(Outliers::new(0.01).unwrap());
        for noise in [Likelihood::white(3.0), counts, robust] {
            for measured in [30.0, 41.0, 45.0] {
                let mean = noise.prox(measured, 40.0, 4.0);
                assert!((noise.gradient(measured, mean) + (mean - 40.0) / 16.0).abs() < 1e-3);
            }
        }
    }
}
