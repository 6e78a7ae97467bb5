//! Stochastic descent on the cascade's error, one batch of crops at a time.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::backward::Backward;
use super::crops::{Crops, SIDE};
use super::step::Parameter;
use crate::linalg::random::{Generator, generator};
use crate::model::cascade::map::Aligned;
use crate::model::cascade::network::{ANALYSIS, DOWN, FIRST_STAGE, Network, shapes};
use crate::runtime::parallel;

/// Crops in a step.
const BATCH: usize = 4;
/// Steps over which the rate rises, while the momentum is still one noisy gradient.
const WARM_UP: f32 = 50.0;

pub(super) struct Descent {
    crops: Crops,
    parameters: Vec<Parameter>,
    rng: Generator,
    rate: f32,
    steps: usize,
    done: usize,
}

impl Descent {
    /// Starts from `weights`, or without them at random. The rate falls to zero over `steps`.
    pub fn new(
        crops: Crops,
        weights: Option<Vec<Aligned>>,
        rate: f32,
        steps: usize,
        seed: u64,
    ) -> Self {
        let mut rng = generator(seed);
        let weights = weights.unwrap_or_else(|| random_weights(&mut rng));
        let parameters = weights
            .into_iter()
            .zip(shapes())
            .map(|(weights, shape)| Parameter::new(weights, shape[1]));
        Self {
            crops,
            parameters: parameters.collect(),
            rng,
            rate,
            steps,
            done: 0,
        }
    }

    pub fn weights(&self) -> Vec<Aligned> {
        self.parameters
            .iter()
            .map(|parameter| parameter.weights.clone())
            .collect()
    }

    /// Takes a step, and returns the loss before it.
    pub fn advance(&mut self) -> f32 {
        let network = Network::new(self.weights());
        let backward = Backward::new(&network);
        let seeds: [u64; BATCH] = self.rng.random();
        let results = parallel::map(usize::MAX, BATCH, |crop| {
            let (noisy, noise) = self.crops.draw(&mut generator(seeds[crop]));
            let mut gradients: Vec<_> = shapes()
                .map(|[rows, columns]| Aligned::zeros(rows * columns))
                .collect();
            (
                backward.loss(&noisy, &noise, SIDE, &mut gradients),
                gradients,
            )
        });
        let remaining = 1.0 - self.done as f32 / self.steps as f32;
        self.done += 1;
        let rate = self.rate * remaining.min(self.done as f32 / WARM_UP);
        parallel::for_each(
            usize::MAX,
            self.parameters.iter_mut().enumerate(),
            |(index, parameter)| {
                let mut total = results[0].1[index].clone();
                for (_, gradients) in &results[1..] {
                    total
                        .iter_mut()
                        .zip(gradients[index].iter())
                        .for_each(|(sum, term)| *sum += term);
                }
                parameter.descend(total, rate);
            },
        );
        results.iter().map(|(loss, _)| loss).sum::<f32>() / BATCH as f32
    }
}

/// Random analysis operators, and syntheses of zero: the cascade starts as the identity.
fn random_weights(rng: &mut Generator) -> Vec<Aligned> {
    let matrices = shapes().enumerate().map(|(index, [rows, columns])| {
        let mut matrix = Aligned::zeros(rows * columns);
        if index == ANALYSIS
            || index == DOWN
            || (index >= FIRST_STAGE && (index - FIRST_STAGE).is_multiple_of(2))
        {
            matrix.fill_with(|| rng.sample::<f32, _>(StandardNormal) / (rows as f32).sqrt());
        }
        matrix
    });
    matrices.collect()
}
