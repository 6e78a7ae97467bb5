//! What the patches of one scale show of the noise's spectrum.
//!
//! Texture has any spectrum that noise can have, but it comes and goes, and noise is everywhere.
//! So among the patches' powers in a band, noise makes a floor: the lowest quarter lie as close
//! together as χ² would put them. Texture spreads them over decades.

use super::floor::power;
use super::patches::Patches;
use super::periodogram::TAPERED;
use crate::array::{Shape, frequency, quantile, radius, rank, size};

/// The lower edges of the middle, the upper and the top band, as shares of the highest frequency.
pub const BANDS: [f64; 3] = [0.2, 0.45, 0.72];
/// The two levels of a band: that of its floor, and that of its quieter patches.
pub const FLOOR: usize = 0;
pub const TYPICAL: usize = 1;
/// The quantiles that give those, two more that measure the floor, and two that measure what stands
/// out from it; with the standard normal's.
const QUANTILES: [(f64, f64); 6] = [
    (0.03, -1.881),
    (0.25, -0.674),
    (0.01, -2.326),
    (0.1, -1.282),
    (0.75, 0.674),
    (0.97, 1.881),
];
/// The fewest patches that show a level, and that show a floor.
const FEWEST: (usize, usize) = (16, 200);
/// How much wider than χ²'s the logarithmic spread of no floor is, and that of a sure one.
const EXCESS: (f64, f64) = (0.7, 0.45);
/// A steady pattern's spread is narrower than χ²'s by more than this.
const PATTERN: f64 = 0.35;
/// Signal may raise a floor's logarithm by so much, plus this multiple of its excess spread.
const RAISED: (f64, f64) = (0.3, 1.3);
/// In a steady field the logarithms of the last two quantiles exceed χ²'s by less than these. A steep
/// spectrum, which has fewer independent coefficients than it seems to, comes near them.
const STEADY: (f64, f64) = (0.35, 0.45);
/// Flicker noise doubles its power with each octave, and a random walk quadruples it.
const STEEP: f64 = 2.8;
/// Three half-overlapping patches hold as much as so many separate ones: plain, and tapered.
const POOLED: (f64, f64) = (2.1, 2.9);
/// A tone takes up fewer coefficients than this on each side.
const TONE: usize = 5;

/// One source at one scale, in multiples of the white noise's variance.
#[derive(Clone)]
pub struct Octave {
    /// The [`FLOOR`]'s and the [`TYPICAL`] power of each band.
    pub levels: [[f64; 3]; 2],
    /// Each coefficient's band, and its power over that band's, in the quiet patches.
    profile: Vec<(usize, f64)>,
    /// How much wider than χ²'s the middle band's spread is.
    excess: f64,
    /// From 0 to 1, how surely that band has a floor.
    pub trust: f64,
    /// The quieter third of the patches, by their places among all, from the quietest on.
    pub quiet: Vec<usize>,
    /// Whether that band is as even as χ² in most patches, and in all but a few.
    pub is_mostly_steady: bool,
    pub is_steady: bool,
}

impl Octave {
    /// From the `coefficients` of the `chosen` patches, if there are enough.
    pub fn of(patches: &Patches, chosen: &[usize], coefficients: &[f32]) -> Option<Self> {
        let (len, axes) = (size(patches.side), rank(patches.side));
        let band_of = |k: usize| band(patches.side, k);
        let bands =
            [0, 1, 2].map(|band| Vec::from_iter((0..len).filter(|&k| band_of(k) == Some(band))));
        let patch = |place: usize| &coefficients[place * len..][..len];
        let pool = |energy: &dyn Fn(&[f32], &[usize]) -> f64| {
            let energies = coefficients
                .chunks_exact(len)
                .map(|patch| bands.each_ref().map(|band| energy(patch, band)));
            patches.pooled(chosen, &Vec::from_iter(energies))
        };
        let mut pooled = pool(&power);
        (pooled.len() >= FEWEST.0).then_some(())?;

        pooled.sort_unstable_by(|a, b| a.1[0].total_cmp(&b.1[0]));
        let third = pooled[..pooled.len() / 3].iter();
        let third = third.map(|&(place, _)| chosen[place]).collect();
        let (quiet, mut sums) = (&pooled[..pooled.len().div_ceil(5)], vec![1e-30; len]);
        for &(place, _) in quiet {
            (sums.iter_mut().zip(patch(place)))
                .for_each(|(sum, &c)| *sum += f64::from(c).powi(2) / quiet.len() as f64);
        }
        if axes == 1 {
            // Tones are signal: they neither shape the spectrum nor count toward a band's power.
            sums = Vec::from_iter((0..len).map(|k| {
                quantile(
                    &mut sums[k.saturating_sub(TONE)..len.min(k + TONE + 1)].to_vec(),
                    0.5,
                )
            }));
            pooled = pool(&|patch, band| {
                let whitened = band
                    .iter()
                    .map(|&k| (f64::from(patch[k]).powi(2) / sums[k]).min(9.0));
                whitened.sum::<f64>() * band.iter().map(|&k| sums[k]).sum::<f64>()
                    / (band.len() as f64).powi(2)
            });
        }
        let independent = if axes == 1 {
            POOLED.1 / TAPERED
        } else {
            POOLED.0.powi(axes as i32)
        };
        // Each quantile over χ²'s, which is Wilson and Hilferty's.
        let ratios = [0, 1, 2].map(|band| {
            // Coefficients that hold less of a band's power count for less.
            let [sum, squares] = [1, 2].map(|exponent| {
                bands[band]
                    .iter()
                    .map(|&k| sums[k].powi(exponent))
                    .sum::<f64>()
            });
            let (energies, ninth) = (
                &mut Vec::from_iter(pooled.iter().map(|(_, all)| all[band])),
                2.0 / (9.0 * (independent * sum * sum / squares).max(4.0)),
            );
            QUANTILES.map(|(share, z)| {
                quantile(energies, share).max(1e-30) / (1.0 - ninth + z * ninth.sqrt()).powi(3)
            })
        });
        let excess = (ratios[0][1] / ratios[0][0] * ratios[0][3] / ratios[0][2]).ln();
        let [upper, top] = [4, 5].map(|which| (ratios[0][which] / ratios[0][TYPICAL]).ln());
        let means = bands
            .each_ref()
            .map(|band| band.iter().map(|&k| sums[k]).sum::<f64>() / band.len() as f64);
        let relative = |k: usize| band_of(k).map_or((0, 1.0), |band| (band, sums[k] / means[band]));
        Some(Self {
            levels: [FLOOR, TYPICAL].map(|which| ratios.map(|band| band[which])),
            profile: (0..len).map(relative).collect(),
            trust: if excess > -PATTERN && pooled.len() >= FEWEST.1 {
                ramp(excess, EXCESS)
            } else {
                0.0
            },
            excess,
            quiet: third,
            is_mostly_steady: upper < STEADY.0,
            is_steady: top < STEADY.1,
        })
    }

    /// The [`FLOOR`]'s or the [`TYPICAL`] power of a coefficient in one of the bands.
    pub fn power(&self, which: usize, coefficient: usize) -> f64 {
        let (band, relative) = self.profile[coefficient];
        relative * self.levels[which][band]
    }

    /// Whether it has a floor that still rises steeply from that of the `finer` octave.
    pub fn goes_on_from(&self, finer: &Self) -> bool {
        self.excess < EXCESS.0 && self.rises_steeply_from(finer, TYPICAL)
    }

    /// Whether its [`FLOOR`] or its [`TYPICAL`] level lies far above that of the `finer` octave.
    pub fn rises_steeply_from(&self, finer: &Self, which: usize) -> bool {
        self.levels[which][0] > STEEP * finer.levels[which][0]
    }

    /// How surely it has a floor that differs from the top band of the `finest` octave, by more than
    /// this multiple of what signal explains.
    pub fn colour(&self, finest: &Self, margin: f64) -> f64 {
        let ratio = (self.levels[FLOOR][0] / finest.levels[FLOOR][2]).ln();
        let allowed = -RAISED.0 * 2.0..margin * RAISED.0 + RAISED.1 * self.excess.max(0.0);
        if allowed.contains(&ratio) {
            0.0
        } else {
            self.trust
        }
    }
}

/// The band of a patch's coefficient, unless it lies below all.
pub fn band(side: Shape, coefficient: usize) -> Option<usize> {
    let radius = radius(frequency(side, coefficient));
    BANDS.iter().rposition(|&edge| radius >= edge)
}

/// 0 at the first end, 1 at the second, and a line between.
pub fn ramp(value: f64, (none, full): (f64, f64)) -> f64 {
    ((value - none) / (full - none)).clamp(0.0, 1.0)
}
