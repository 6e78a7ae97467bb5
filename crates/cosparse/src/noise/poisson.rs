//! Photon noise and read noise: a variance that is a line in the mean.
//!
//! The model and its fit follow Foi, Trimeche, Katkovnik and Egiazarian (2008); the inverse of
//! Anscombe's transform is Mäkitalo and Foi's (2013), and its use on an average of the data and an
//! estimate is Azzari and Foi's (2016).

use std::sync::Arc;

use super::evidence::Evidence;
use super::floor::{Bands, Patch, power};
use super::white::BLANK;
use super::{Kind, Likelihood, Stabiliser, Term};
use crate::Result;
use crate::array::{Meaning, quantile};
use crate::error::{ensure, ensure_nonnegative};

/// No measurement is trusted more than one of so many photons, whose estimate may well be zero.
const FEWEST_PHOTONS: f64 = 0.25;
/// The most bins of brightness of equal size, and the fewest patches in any bin.
const BINS: (usize, usize) = (12, 24);
/// The relative error of a bin's variance that no number of patches would remove.
const LEAST_ERROR: f64 = 0.04;
/// A bin whose spectrum falls by more than this factor holds texture or correlated noise.
const MOST_FALL: f64 = 1.8;
/// A line needs this share of the bins to show white noise, with lower frequencies that are at most
/// so many times as strong.
const WHITE_BINS: f64 = 0.4;
const ROUGH: f64 = 4.0;
/// Texture's power is uncertain by these multiples of the logarithms of its fall and its roughness.
const DOUBT: (f64, f64) = (2.0, 0.15);
/// The logarithm of the odds by which a line must beat a constant.
const EVIDENCE: f64 = 7.0;
/// Data is taken for counts if its variance is within this factor of Poisson's.
const COUNTS: f64 = 1.2;

pub(super) const KIND: Kind = Kind {
    name: "poisson_gaussian",
    sets_level: true,
    build: |arguments| {
        let gain = arguments.number("gain", None)?;
        let read_std = arguments.number("read_std", Some(0.0))?;
        Ok(Arc::new(PoissonGaussian::new(
            gain,
            read_std,
            arguments.number("offset", Some(0.0))?,
        )?))
    },
    learn,
};

/// Noise of the variance `gain (mean - offset) + read_std²`.
#[derive(Clone, Copy, Debug)]
pub struct PoissonGaussian {
    gain: f64,
    read_std: f64,
    offset: f64,
}

impl PoissonGaussian {
    /// `gain` is what one photon adds to a sample, and `offset` is what a sample reads in the dark.
    pub fn new(gain: f64, read_std: f64, offset: f64) -> Result<Self> {
        ensure!(
            gain.is_normal() && gain > 0.0,
            "gain must be finite and positive, but is {gain}"
        );
        ensure_nonnegative("read_std", read_std)?;
        ensure!(offset.is_finite(), "offset must be finite, but is {offset}");
        Ok(Self {
            gain,
            read_std,
            offset,
        })
    }

    /// The mean at which the variance would vanish, with further noise of the deviation `others`.
    fn zero(&self, others: f64) -> f64 {
        self.offset - self.read_std * (self.read_std / self.gain) - others * (others / self.gain)
    }
}

impl Term for PoissonGaussian {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        let all = [
            ("gain", self.gain),
            ("read_std", self.read_std),
            ("offset", self.offset),
        ];
        all.into_iter()
            .filter(|(_, value)| *value != 0.0)
            .map(|(name, value)| (name, vec![value]))
            .collect()
    }

    fn std(&self, mean: f64) -> f64 {
        self.gain
            * ((mean.max(self.offset) - self.zero(0.0)) / self.gain)
                .max(FEWEST_PHOTONS)
                .sqrt()
    }

    fn stabiliser(&self, others: f64, share: f64) -> Option<Box<dyn Stabiliser>> {
        let (gain, zero) = (self.gain, self.zero(others));
        Some(Box::new(Anscombe { gain, zero, share }))
    }

    fn scaled(&self, factor: f64) -> Option<Arc<dyn Term>> {
        Some(Arc::new(
            Self::new(
                factor * factor * self.gain,
                factor * self.read_std,
                self.offset,
            )
            .ok()?,
        ))
    }

    fn is_nonnegative(&self) -> bool {
        self.offset >= 0.0
    }
}

/// Twice the root of the count. Below no photons it goes on as a line, so that it has an inverse.
struct Anscombe {
    gain: f64,
    zero: f64,
    share: f64,
}

impl Anscombe {
    const SHIFT: f64 = 3.0 / 8.0;

    /// The image of a count of zero.
    fn dark(&self) -> f64 {
        2.0 * Self::SHIFT.sqrt()
    }
}

impl Stabiliser for Anscombe {
    fn forward(&self, measured: f64) -> f64 {
        // An average with an estimate has less noise, as a larger count of smaller photons would.
        let count = (measured - self.zero) / self.gain / self.share.powi(2);
        match count >= 0.0 {
            true => 2.0 * (count + Self::SHIFT).sqrt(),
            false => self.dark() + count * 2.0 / self.dark(),
        }
    }

    fn inverse(&self, z: f64) -> f64 {
        let count = match z >= self.dark() {
            true => {
                z * z / 4.0 - 0.125 + (1.5f64.sqrt() * (0.25 + 0.625 / (z * z)) - 1.375 / z) / z
            }
            false => (z - self.dark()) * self.dark() / 2.0,
        };
        self.zero + count * self.share.powi(2) * self.gain
    }
}

/// The noise at one brightness, in units of the contrast and from the data's mean.
#[derive(Clone, Copy)]
struct Bin {
    mean: f64,
    variance: f64,
    /// The standard error of the variance's logarithm.
    error: f64,
}

fn learn(evidence: &Evidence, noise: &mut Likelihood) {
    if evidence.meaning == Meaning::Complex || evidence.patches.len() < BINS.1 {
        return;
    }
    let (unit, centre) = (evidence.contrast, evidence.brightness);
    let counted = counts(evidence);
    // Counts pile up at zero and repeat themselves, without being clipped or blank.
    let bins = bins(
        evidence,
        &match counted {
            Some(_) => (0..evidence.patches.len()).collect(),
            None => evidence.patches.usable(BLANK, 1),
        },
    );
    noise.measured = bins
        .iter()
        .map(|bin| (centre + unit * bin.mean, unit * bin.variance.sqrt()))
        .collect();
    let term = counted.or_else(|| {
        let (slope, at_centre) = line(&bins)?;
        let (gain, zero) = (unit * slope, centre - unit * at_centre / slope);
        // Only the sum of the read noise and the offset shows, so the one that is plausible is named.
        match zero < 0.0 && noise.measured[0].0 > -noise.measured[0].1 / 2.0 {
            true => PoissonGaussian::new(gain, gain.sqrt() * (-zero).sqrt(), 0.0).ok(),
            false => PoissonGaussian::new(gain, 0.0, zero).ok(),
        }
    });
    if let Some(term) = term {
        noise.remove("white");
        noise.insert(Arc::new(term));
    }
}

/// Pure counts, whose step is the gain. They show even where all flat places are equally bright.
fn counts(evidence: &Evidence) -> Option<PoissonGaussian> {
    let (gain, patches, lowest) = (
        evidence.gaps().next()?,
        &evidence.patches,
        evidence.bounds.0,
    );
    let gain = evidence.rounding().unwrap_or(gain);
    let (bands, unit) = (Bands::new(patches.side), evidence.contrast);
    let all = bands.patches(
        &patches.coefficients[0],
        &patches.means[0],
        &Vec::from_iter(0..patches.len()),
    );
    let fits = |&offset: &f64| {
        let expected = |patch: &Patch| gain / unit * ((patch.mean - offset) / unit);
        let mut flat: Vec<_> = all
            .iter()
            .filter(|patch| patch.low <= 3.0 * expected(patch) && patch.high > 0.0)
            .collect();
        flat.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let agrees = |some: &[&Patch]| {
            let ratios = &mut Vec::from_iter(some.iter().map(|patch| patch.high / expected(patch)));
            quantile(ratios, 0.5).ln().abs() < COUNTS.ln()
        };
        flat.len() >= (all.len() / 20).max(BINS.1)
            && flat.chunks(flat.len().div_ceil(3)).all(agrees)
    };
    let offset = [0.0, lowest]
        .into_iter()
        .filter(|&offset| offset <= lowest)
        .find(fits)?;
    PoissonGaussian::new(gain, 0.0, offset).ok()
}

/// The noise at several brightnesses, from the darkest up.
fn bins(evidence: &Evidence, chosen: &[usize]) -> Vec<Bin> {
    let (patches, bands) = (&evidence.patches, Bands::new(evidence.patches.side));
    let planes = patches.coefficients.iter().zip(&patches.means);
    let mut all: Vec<Patch> = planes
        .flat_map(|(plane, means)| bands.patches(plane, means, chosen))
        .collect();
    all.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    let (mut bins, mut rest, mut tried, mut white) = (Vec::new(), &all[..], 0.0, 0.0);
    while rest.len() >= BINS.1 {
        // Bright things are often few, so the last bins are halved again and again.
        let even = (all.len() / BINS.0).max(2 * BINS.1);
        let len = if rest.len() < 2 * BINS.1 {
            rest.len()
        } else {
            even.min(rest.len() / 2)
        };
        let floor = bands.floor(rest[..len].to_vec());
        (rest, tried) = (&rest[len..], tried + 1.0);
        let mean_of = |value: &dyn Fn(&Patch) -> f64| {
            floor.flattest.iter().map(value).sum::<f64>() / floor.flattest.len() as f64
        };
        let (lower, upper) = bands.high.split_at(bands.high.len() / 2);
        let fall = mean_of(&|patch| power(patch.coefficients, lower))
            / mean_of(&|patch| power(patch.coefficients, upper));
        // Overlapping patches count for half, and a median for two thirds.
        let sampling = 6.0 / (floor.flattest.len() * bands.high.len()) as f64;
        if floor.variance > 0.0 && fall < MOST_FALL {
            let roughness = mean_of(&|patch| patch.low) / floor.variance;
            let texture = DOUBT.0 * (fall.ln() - 2.0 * sampling.sqrt()).max(0.0)
                + DOUBT.1 * roughness.max(1.0).ln();
            white += f64::from(roughness < ROUGH);
            bins.push(Bin {
                mean: mean_of(&|patch| (patch.mean - evidence.brightness) / evidence.contrast),
                variance: floor.variance,
                error: (sampling + LEAST_ERROR.powi(2) + texture * texture).sqrt(),
            });
        }
    }
    if white < WHITE_BINS * tried {
        bins.clear();
    }
    bins
}

/// The slope and the intercept of a rising line, if that explains the bins far better than a constant.
fn line(bins: &[Bin]) -> Option<(f64, f64)> {
    // Student's law lets a few bins be wrong.
    let miss = |bin: &Bin, (slope, intercept): (f64, f64)| {
        (bin.variance / (slope * bin.mean + intercept).max(f64::MIN_POSITIVE)).ln() / bin.error
    };
    let cost = |line| {
        bins.iter()
            .map(|bin| 2.5 * (miss(bin, line).powi(2) / 4.0).ln_1p())
            .sum::<f64>()
    };
    let best = |lines: &mut dyn Iterator<Item = (f64, f64)>| {
        lines
            .map(|line| (cost(line), line))
            .min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let (constant, _) = best(&mut bins.iter().map(|bin| (0.0, bin.variance)))?;
    let through = |(a, b): (&Bin, &Bin)| {
        let slope = (b.variance - a.variance) / (b.mean - a.mean);
        (slope, a.variance - slope * a.mean)
    };
    let pairs = bins
        .iter()
        .flat_map(|a| bins.iter().filter(|b| b.mean > a.mean).map(move |b| (a, b)));
    let (_, mut line) = best(&mut pairs.map(through))?;
    for _ in 0..8 {
        let weight = |bin: &Bin| {
            let scale = bin.error * (line.0 * bin.mean + line.1).max(bin.variance / 2.0);
            1.0 / (scale * scale * (4.0 + miss(bin, line).powi(2)))
        };
        let sum = |term: &dyn Fn(&Bin) -> f64| {
            bins.iter().map(|bin| weight(bin) * term(bin)).sum::<f64>()
        };
        let (mean, variance) = (
            sum(&|bin| bin.mean) / sum(&|_| 1.0),
            sum(&|bin| bin.variance) / sum(&|_| 1.0),
        );
        let slope =
            sum(&|bin| (bin.mean - mean) * bin.variance) / sum(&|bin| (bin.mean - mean).powi(2));
        line = (slope, variance - slope * mean);
    }
    (line.0 > 0.0 && cost(line) + EVIDENCE < constant).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transform_evens_out_counts_and_its_inverse_has_no_bias() {
        let anscombe = PoissonGaussian::new(3.0, 0.0, 10.0)
            .unwrap()
            .stabiliser(0.0, 1.0)
            .unwrap();
        for rate in [0.5f64, 2.0, 6.0, 40.0] {
            let (mut chance, mut moments) = ((-rate).exp(), [0.0; 2]);
            for count in (0..200).map(f64::from) {
                let z = anscombe.forward(10.0 + 3.0 * count);
                moments = [moments[0] + chance * z, moments[1] + chance * z * z];
                chance *= rate / (count + 1.0);
            }
            assert!(((anscombe.inverse(moments[0]) - 10.0) / 3.0 - rate).abs() < 0.03);
            assert!(rate < 4.0 || (moments[1] - moments[0].powi(2) - 1.0).abs() < 0.01);
        }
    }
}
