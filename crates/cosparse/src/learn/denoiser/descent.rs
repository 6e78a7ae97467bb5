//! Stochastic descent on the cascade's error, one batch of crops at a time.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::backward::loss;
use super::crops::Crop;
use super::step::Parameter;
use crate::Result;
use crate::error::ensure;
use crate::linalg::random::generator;
use crate::model::Archive;
use crate::model::cascade::Cascade;
use crate::model::cascade::aligned::Aligned;
use crate::model::cascade::design::Design;
use crate::model::cascade::network::Network;
use crate::runtime::parallel;

/// Crops in a step.
const BATCH: usize = 8;
/// Steps over which the rate rises, while the momentum is still one noisy gradient.
const WARM_UP: f32 = 50.0;
/// After so many steps the rate falls as one over the root of their number (Karras and others, 2024).
const PLATEAU: f32 = 8000.0;
/// Over this share of the steps, the last, the rate falls to zero. Until then their number plays no
/// part, so a training that is resumed can be lengthened.
const COOL_DOWN: f32 = 0.7;

/// Makes one crop of a batch, given a seed for each and its number.
pub(super) type Draw<'a> = &'a (dyn Fn(&[u64], usize) -> Crop + Sync);

pub(super) struct Descent {
    design: Design,
    parameters: Vec<Parameter>,
    rate: f32,
    seed: u64,
    pub done: usize,
}

impl Descent {
    pub fn new(design: Design, weights: Vec<Aligned>, rate: f32, seed: u64) -> Self {
        let parameters = (weights.into_iter().zip(design.matrices()))
            .map(|(weights, own)| Parameter::new(weights, own.columns));
        Self {
            parameters: parameters.collect(),
            design,
            rate,
            seed,
            done: 0,
        }
    }

    pub fn weights(&self) -> Vec<Aligned> {
        let weights = self.parameters.iter().map(|own| own.weights.clone());
        weights.collect()
    }

    pub fn cascade(&self) -> Cascade {
        Cascade::new(self.design.clone(), &self.weights())
    }

    /// Takes one of so many `steps`, and returns the mean loss before it.
    pub fn advance(&mut self, draw: Draw, steps: usize) -> f32 {
        // Each step's crops follow from its number, so a checkpoint need hold no generator.
        let stream = generator(self.seed).random::<u64>() ^ self.done as u64;
        let seeds: [u64; BATCH] = generator(stream).random();
        let crops = parallel::map(usize::MAX, BATCH, |crop| draw(&seeds, crop));
        let (loss, gradients) = loss(&Network::new(self.design.clone(), self.weights()), &crops);
        let (step, remaining) = (self.done, 1.0 - self.done as f32 / steps as f32);
        self.done += 1;
        let share = (remaining / COOL_DOWN).min(self.done as f32 / WARM_UP);
        let rate = self.rate * share.min(1.0) * (PLATEAU / self.done as f32).sqrt().min(1.0);
        parallel::for_each(
            usize::MAX,
            self.parameters.iter_mut().zip(gradients),
            |(parameter, gradient)| parameter.descend(gradient.evaluate(), rate, step),
        );
        loss / BATCH as f32
    }

    /// A model file of the cascade so far, which also holds all that [`Self::resume`] needs.
    pub fn checkpoint(&self) -> Vec<u8> {
        let mut archive = Archive::of(&self.cascade());
        archive.put("steps_done", &[], &[self.done as u64]);
        for (index, parameter) in self.parameters.iter().enumerate() {
            parameter.store(index, &mut archive);
        }
        archive.to_bytes()
    }

    pub fn resume(&mut self, checkpoint: &[u8]) -> Result<()> {
        let archive = Archive::from_bytes(checkpoint)?;
        ensure!(
            archive.has("steps_done"),
            "the checkpoint is a finished model, which cannot be resumed: give it as the initial one"
        );
        ensure!(
            Design::restore(&archive)? == self.design,
            "the checkpoint is of a cascade with other layers"
        );
        self.done = archive.get("steps_done", 0)?.1[0];
        (self.parameters.iter_mut().enumerate())
            .try_for_each(|(index, parameter)| parameter.restore(index, &archive))
    }
}

/// Random analysis operators, and syntheses of zero: the cascade starts as the identity.
pub(super) fn random_weights(design: &Design, seed: u64) -> Vec<Aligned> {
    let mut rng = generator(seed);
    let matrices = design.matrices().into_iter().map(|own| {
        let mut matrix = Aligned::zeros(own.rows * own.columns);
        if !own.is_synthesis {
            matrix.fill_with(|| rng.sample::<f32, _>(StandardNormal) / (own.rows as f32).sqrt());
        }
        matrix
    });
    matrices.collect()
}
