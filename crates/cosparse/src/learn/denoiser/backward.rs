//! The gradient of the cascade's error on a batch of crops, by the chain rule.

use std::sync::Arc;

use super::crops::{Crop, SIDE};
use crate::model::cascade::aligned::Aligned;
use crate::model::cascade::convolution::{Convolution, Finish, weight_gradient};
use crate::model::cascade::design::{ANALYSIS, Layer, SYNTHESIS};
use crate::model::cascade::gate;
use crate::model::cascade::map::{Map, lane_sum};
use crate::model::cascade::network::{Network, Prepared};
use crate::model::cascade::patches::{OUTPUT_GAIN, Pictures, unfold};
use crate::model::cascade::product::transposed;
use crate::model::cascade::resample::{coarsen, mix, mix_gradient, refine, resample_gradient};
use crate::runtime::parallel;

/// Added to the squared error, in units of the noise variance, so that flat crops do not rule the logarithm.
const ERROR_FLOOR: f32 = 0.15;

/// The gradient of one matrix, as the two maps whose product it is. That product can wait, and so
/// run beside the others.
pub(super) struct Gradient(fn(&Map, &Map) -> Aligned, Arc<Map>, Arc<Map>);

impl Gradient {
    pub fn evaluate(self) -> Aligned {
        self.0(&self.1, &self.2)
    }
}

/// Each crop's error in the estimated noise; zero in the planes that it lacks.
pub(super) fn errors(network: &Network, crops: &[Crop], tape: Option<&mut Vec<Map>>) -> Vec<f32> {
    let (planes, len) = (network.design.planes, network.design.planes * SIDE * SIDE);
    let mut noisy = vec![0.0; crops.len() * len];
    for (noisy, crop) in noisy.chunks_mut(len).zip(crops) {
        noisy[..crop.noisy.len()].copy_from_slice(&crop.noisy);
    }
    let told = |crop: &Crop| crop.conditions.in_planes(crop.noisy.len() / (SIDE * SIDE));
    let conditions = Vec::from_iter(crops.iter().map(told));
    let mut errors = network.noise(squares(&noisy, planes), &conditions, tape);
    for (errors, crop) in errors.chunks_mut(len).zip(crops) {
        (errors.iter_mut().zip(&crop.noise)).for_each(|(error, noise)| *error -= noise);
        errors[crop.noise.len()..].fill(0.0);
    }
    errors
}

fn squares(values: &[f32], planes: usize) -> Pictures<'_> {
    Pictures {
        values,
        planes,
        height: SIDE,
        width: SIDE,
    }
}

/// The sum over some crops of the logarithm of the mean squared error, and each matrix's gradient.
pub(super) fn loss(network: &Network, crops: &[Crop]) -> (f32, Vec<Gradient>) {
    let (design, weights, mut tape) = (&network.design, &network.weights, Vec::new());
    let (mut errors, mut loss) = (errors(network, crops, Some(&mut tape)), 0.0);
    for (errors, crop) in errors.chunks_mut(design.planes * SIDE * SIDE).zip(crops) {
        let count = crop.noise.len() as f32;
        let floored = lane_sum(errors, |error| error * error) / count + ERROR_FLOOR;
        let gain = 2.0 * OUTPUT_GAIN / (count * floored);
        errors.iter_mut().for_each(|error| *error *= gain);
        loss += floored.ln();
    }

    let matrices = design.matrices();
    let adjoints = parallel::map(usize::MAX, matrices.len(), |i| match matrices[i] {
        own if own.is_filter => Prepared::Filter(Convolution::adjoint(&weights[i], own.columns)),
        own if own.is_synthesis || i == ANALYSIS => Prepared::AsItIs,
        own => Prepared::Transpose(transposed(&weights[i], own.columns)),
    });
    let mut recorded = move || {
        let map = tape.pop();
        Arc::new(map.expect("the forward pass records what the backward pass reads"))
    };
    let patches = unfold(squares(&errors, design.planes), design.patch, None);
    // The gradient of the features. Changing it makes a copy, as a waiting product holds it too.
    let mut features = Arc::new(mix(&patches, &weights[SYNTHESIS], design.channels));
    let last = Gradient(mix_gradient, patches.into(), recorded());
    let (mut gradients, mut aside) = (Vec::new(), Vec::new());
    for layer in design.layers.iter().rev() {
        let index = matrices.len() - 1 - gradients.len();
        match layer {
            Layer::Stage => {
                let mut active = features.with_channels(features.channels);
                (adjoints[index].filter()).apply(&features, &mut active, Finish::Write);
                gradients.push(Gradient(weight_gradient, recorded(), features.clone()));
                gate::carry_back(&recorded(), &mut active);
                let sums = Arc::make_mut(&mut features);
                (adjoints[index - 1].filter()).apply(&active, sums, Finish::Add);
                gradients.push(Gradient(weight_gradient, recorded(), active.into()));
            }
            Layer::Up => {
                gradients.push(Gradient(resample_gradient, features.clone(), recorded()));
                let coarse = coarsen(&features, &weights[index]).into();
                aside.push(std::mem::replace(&mut features, coarse));
            }
            Layer::Down(_) => {
                let fine = aside.pop().expect("the design was checked");
                let coarse = std::mem::replace(&mut features, fine);
                let sums = Arc::make_mut(&mut features);
                refine(&coarse, adjoints[index].transpose(), sums);
                gradients.push(Gradient(resample_gradient, recorded(), coarse));
            }
        }
    }
    gradients.extend([last, Gradient(mix_gradient, recorded(), features)]);
    gradients.reverse();
    (loss, gradients)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::model::cascade::conditions::{CONDITIONS, Conditions};
    use crate::model::cascade::design::Design;

    #[test]
    fn every_gradient_matches_finite_differences() {
        use Layer::{Down, Stage, Up};
        let design = Design {
            planes: 3,
            patch: 6,
            conditions: CONDITIONS,
            channels: 16,
            layers: vec![Stage, Down(32), Down(16), Stage, Up, Stage, Up],
        };
        let mut rng = generator(0);
        let mut random = |len: usize| gaussian::<f32>(&mut rng, len);
        let crops = [1, 3].map(|planes| Crop {
            noisy: random(planes * SIDE * SIDE),
            noise: vec![0.1; planes * SIDE * SIDE],
            conditions: Conditions::slices(),
        });
        let weights = Vec::from_iter(design.matrices().iter().map(|own| {
            let mut matrix = Aligned::zeros(own.rows * own.columns);
            let draws = random(matrix.len()).into_iter();
            (matrix.iter_mut().zip(draws)).for_each(|(w, x)| *w = x / (own.rows as f32).sqrt());
            matrix
        }));
        let at = |weights: Vec<Aligned>| loss(&Network::new(design.clone(), weights), &crops);
        for (index, gradient) in at(weights.clone()).1.into_iter().enumerate() {
            let gradient = gradient.evaluate();
            let norm = lane_sum(&gradient, |entry| entry * entry).sqrt();
            // Along the gradient and a random direction of the same length, so that both its size
            // and any part that it lacks count.
            let spread = (gradient.len() as f32).sqrt();
            let direction = Vec::from_iter(
                (gradient.iter().zip(random(gradient.len()))).map(|(g, x)| g / norm + x / spread),
            );
            let moved = |step: f32| {
                let mut weights = weights.clone();
                (weights[index].iter_mut().zip(&direction)).for_each(|(w, d)| *w += step * d);
                at(weights).0
            };
            let slope = (moved(0.01) - moved(-0.01)) / 0.02;
            let expected: f32 = gradient.iter().zip(&direction).map(|(g, d)| g * d).sum();
            assert!(
                (slope / expected - 1.0).abs() < 0.01,
                "matrix {index}: {slope} against {expected}"
            );
        }
    }
}
