//! Examples made of noisy pictures alone, given what is learned of their noise.
//!
//! The initial model's estimates stand for clean pictures, and get fresh noise of the learned kind.
//! They hold the structures of the user's scenes, which is what the model has to learn.
//!
//! The result is judged on the noisy data itself. With `z` more noise, the noises in `y + a z` and
//! `y - z / a` are independent, so predicting the second from the first is, on average, predicting the
//! clean picture (Pang, Zheng, Quan and Ji, "Recorrupted-to-recorrupted", 2021). Real noise is never quite
//! what was learned, and a model that is trained on that loss learns the difference. So it only judges.

use super::backward::errors;
use super::crops::{Album, Crop, SIDE};
use super::recorded::{Recording, centred};
use crate::array::{Planes, Region, Stack, frequency};
use crate::error::ensure;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, blend, dot};
use crate::model::cascade::aligned::Aligned;
use crate::model::cascade::network::Network;
use crate::model::cascade::{Cascade, Conditions};
use crate::operator::Dct;
use crate::runtime::check;
use crate::{Error, Monitor, Operator, Result};

/// The size `a` of the added noise.
const ADDED: f32 = 0.4;
/// The side of the squares in which the noise's level may be off by its own amount.
const BLOCK: usize = 16;
/// The steps between samples whose correlation may be off.
const LAGS: [[usize; 2]; 6] = [[0, 1], [1, 0], [0, 2], [2, 0], [1, 1], [1, SIDE - 1]];
/// One picture in so many is withheld, or that share of the rows of a tall one.
const RARITY: usize = 8;
/// The withheld crops on which a model is judged, each used twice.
const JUDGED: u64 = 96;
/// How far from the initial weights toward the trained ones the result may lie.
const SHARES: [f32; 3] = [0.35, 0.65, 1.0];
/// A model must be better by so many standard errors.
const SURE: f64 = 2.0;

/// What the cascade is told of a picture's noise, and unless it is white, the deviation of each
/// cosine of a crop.
type Described = (Conditions, Option<Vec<f32>>);

pub(super) struct Noisy {
    initial: Cascade,
    trained: Album<Described>,
    withheld: Album<Described>,
    dct: Dct<f32>,
}

impl Noisy {
    pub fn new(pictures: &[Stack<f64>], initial: &Cascade, monitor: &dyn Monitor) -> Result<Self> {
        let (mut trained, mut withheld, mut short) = (Vec::new(), Vec::new(), 0);
        for picture in pictures {
            let [_, height, width] = picture.shape;
            ensure!(
                height.min(width) >= SIDE,
                "a noisy image must be at least {SIDE}×{SIDE}, not {height}×{width}"
            );
            for part in Recording::parts(picture, initial.network().design.planes, monitor)? {
                ensure!(
                    !part.noise.has("jpeg"),
                    "an image has been through JPEG, whose errors depend on the scene, so they \
                     cannot be learned without clean images"
                );
                let sources = part.sources(picture, false);
                let described = (
                    part.conditions.unwrap_or_default(),
                    deviations(&part, sources.count()),
                );
                let rows = |rows| {
                    let band = <dyn Planes>::cut(&sources, &Region([0..1, rows, 0..width]));
                    (centred(&band), described.clone())
                };
                if height >= 3 * SIDE {
                    let band = SIDE.max(height / RARITY);
                    let top = (height - band) / 2;
                    trained.extend([rows(0..top), rows(top + band..height)]);
                    withheld.push(rows(top..top + band));
                } else {
                    let is_withheld = short % RARITY == 1;
                    short += 1;
                    (if is_withheld {
                        &mut withheld
                    } else {
                        &mut trained
                    })
                    .push(rows(0..height));
                }
            }
        }
        ensure!(!trained.is_empty(), "no noise was found in the images");
        let albums = Album::new(trained).zip(Album::new(withheld));
        let (trained, withheld) = albums.ok_or_else(|| {
            Error::Invalid(format!(
                "part of the noisy data is withheld to judge the model, so it takes two images, or \
                 one of at least {} rows",
                3 * SIDE
            ))
        })?;
        Ok(Self {
            initial: initial.clone(),
            trained,
            withheld,
            dct: Dct::new(&[SIDE; 2])?,
        })
    }

    /// A training crop.
    pub fn draw(&self, seed: u64) -> Crop {
        let mut crop = self.crop(&self.trained, seed);
        let errors = errors(self.initial.network(), std::slice::from_ref(&crop), None);
        // The errors are the noise that was found, less the fresh noise.
        (crop.noisy.iter_mut().zip(errors)).for_each(|(value, error)| *value -= error);
        // Turned, so that the model cannot know its own artefacts by their direction.
        for values in [&mut crop.noisy, &mut crop.noise] {
            values.chunks_mut(SIDE * SIDE).for_each(<[f32]>::reverse);
        }
        crop
    }

    /// A crop as it is, and fresh noise like its own.
    fn crop(&self, album: &Album<Described>, seed: u64) -> Crop {
        let rng = &mut generator(seed);
        let (window, (conditions, deviations)) = album.draw(rng);
        let noisy = window.cut(window.picture);
        let mut noise: Vec<f32> = gaussian(rng, noisy.len());
        if let Some(deviations) = deviations {
            let deviation = |at: usize| match window.is_transposed {
                true => deviations[at - at % (SIDE * SIDE) + at % SIDE * SIDE + at / SIDE % SIDE],
                false => deviations[at],
            };
            let cosines = Vec::from_iter(noise.iter().enumerate().map(|(at, z)| z * deviation(at)));
            for (cosines, plane) in cosines
                .chunks(SIDE * SIDE)
                .zip(noise.chunks_mut(SIDE * SIDE))
            {
                (self.dct.adjoint(cosines, plane)).expect("a crop has the transform's shape");
            }
        }
        let conditions = *conditions;
        Crop {
            noisy,
            noise,
            conditions,
        }
    }

    /// A withheld crop with `z` times `added` in it, and the noise that should then be found.
    fn recorrupted(&self, seed: u64, added: f32) -> Crop {
        let (mut crop, level) = (self.crop(&self.withheld, seed), added.hypot(1.0));
        for (value, z) in crop.noisy.iter_mut().zip(&mut crop.noise) {
            *value = (*value + added * *z) / level;
            *z *= (added + added.recip()) / level;
        }
        let errors = errors(self.initial.network(), std::slice::from_ref(&crop), None);
        for (target, errors) in crop
            .noise
            .chunks_mut(SIDE * SIDE)
            .zip(errors.chunks(SIDE * SIDE))
        {
            excuse(target, errors);
        }
        crop
    }

    /// Of the cascades between an initial one and some trained `weights`, the one that does best on
    /// the withheld data. That is the initial one, unless another is surely better.
    pub fn best(&self, weights: &[Aligned], monitor: &dyn Monitor) -> Result<Cascade> {
        let (initial, start) = (&self.initial, self.initial.network());
        let recorrupted = |seed: u64| {
            check(monitor)?;
            Ok([ADDED, -ADDED].map(|added| self.recorrupted(seed, added)))
        };
        let judged = (0..JUDGED).map(recorrupted).collect::<Result<Vec<_>>>()?;
        let (before, mut best) = (losses(start, &judged, monitor)?, (0.0, initial.clone()));
        for share in SHARES {
            let mut between = start.weights.clone();
            for (matrix, trained) in between.iter_mut().zip(weights) {
                blend(matrix, share, trained);
            }
            let cascade = Cascade::new(start.design.clone(), &between);
            let after = losses(cascade.network(), &judged, monitor)?;
            let gains = Vec::from_iter(
                before
                    .iter()
                    .zip(after)
                    .map(|(before, after)| before - after),
            );
            let mean = gains.iter().sum::<f64>() / JUDGED as f64;
            let squares: f64 = gains.iter().map(|gain| (gain - mean).powi(2)).sum();
            if mean > best.0 && mean > SURE * squares.sqrt() / JUDGED as f64 {
                best = (mean, cascade);
            }
        }
        Ok(best.1)
    }
}

/// The mean squared error on each withheld crop, but for a constant.
fn losses(network: &Network, judged: &[[Crop; 2]], monitor: &dyn Monitor) -> Result<Vec<f64>> {
    let loss = |crops: &[Crop; 2]| {
        check(monitor)?;
        let squares = errors(network, crops, None)
            .into_iter()
            .map(|error| f64::from(error).powi(2));
        Ok(squares.sum::<f64>() / (2 * crops[0].noise.len()) as f64)
    };
    judged.iter().map(loss).collect()
}

/// Moves a plane's target until a model's `errors` share nothing with its estimate or that estimate's
/// neighbours. Noise of another level or spectrum than was learned would add just such a part.
fn excuse(target: &mut [f32], errors: &[f32]) {
    let estimate = Vec::from_iter(
        target
            .iter()
            .zip(errors)
            .map(|(target, error)| target + error),
    );
    let mut left = errors.to_vec();
    let block = |at: usize| at / SIDE / BLOCK * (SIDE / BLOCK) + at % SIDE / BLOCK;
    let mut sums = [[0.0, f32::MIN_POSITIVE]; (SIDE / BLOCK).pow(2)];
    for (at, own) in estimate.iter().enumerate() {
        sums[block(at)][0] += own * left[at];
        sums[block(at)][1] += own * own;
    }
    for (at, own) in estimate.iter().enumerate() {
        left[at] -= own * sums[block(at)][0] / sums[block(at)][1];
    }
    for [down, across] in LAGS {
        let at = |at: usize, down: usize, across: usize| {
            estimate[(at / SIDE + down) % SIDE * SIDE + (at + across) % SIDE]
        };
        let around = Vec::from_iter(
            (0..SIDE * SIDE).map(|i| at(i, down, across) + at(i, SIDE - down, SIDE - across)),
        );
        let share = dot(&around, &left) / dot(&around, &around).max(f32::MIN_POSITIVE);
        add_scaled(&mut left, -share, &around);
    }
    for ((target, estimate), left) in target.iter_mut().zip(estimate).zip(left) {
        *target = estimate - left;
    }
}

fn deviations(part: &Recording, sources: usize) -> Option<Vec<f32>> {
    let spectrum = part.noise.spectrum().filter(|own| !own.is_white())?;
    let deviation = |at: usize| {
        let (source, at) = (at / (SIDE * SIDE), at % (SIDE * SIDE));
        (spectrum.deviation(source, frequency([1, SIDE, SIDE], at)) / part.unit(source)) as f32
    };
    Some((0..sources * SIDE * SIDE).map(deviation).collect())
}
