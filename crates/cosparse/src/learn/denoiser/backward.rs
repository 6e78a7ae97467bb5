//! The gradient of the cascade's error on one crop, by the chain rule.

use std::ops::Range;

use crate::model::cascade::convolution::{Convolution, weight_gradient};
use crate::model::cascade::gate;
use crate::model::cascade::map::{Aligned, Map};
use crate::model::cascade::network::{
    ANALYSIS, COARSE, COARSE_STAGES, DOWN, FIRST_STAGE, Network, OUTPUT_GAIN, STAGES, SYNTHESIS, UP,
};
use crate::model::cascade::product::transposed;
use crate::model::cascade::resample::{
    coarsen, mix, mix_gradient, refine, resample_gradient, unfold,
};
use crate::runtime::parallel;

/// Added to the squared error, in units of the noise variance, so that flat crops do not rule the logarithm.
const ERROR_FLOOR: f32 = 0.15;

/// A network with the adjoints of its operators.
pub(super) struct Backward<'a> {
    network: &'a Network,
    down: Aligned,
    convolutions: Vec<Convolution>,
}

impl<'a> Backward<'a> {
    pub fn new(network: &'a Network) -> Self {
        let weights = &network.weights;
        let convolutions = parallel::map(usize::MAX, 2 * STAGES.len(), |i| {
            Convolution::adjoint(&weights[FIRST_STAGE + i], STAGES[i / 2])
        });
        Self {
            network,
            down: transposed(&weights[DOWN], COARSE),
            convolutions,
        }
    }

    /// The logarithm of the mean squared error in the estimated `noise`. Writes its gradient.
    pub fn loss(
        &self,
        noisy: &[f32],
        noise: &[f32],
        width: usize,
        gradients: &mut [Aligned],
    ) -> f32 {
        let mut tape = Vec::new();
        let mut error = self
            .network
            .noise(noisy, width, &mut |map| tape.push(map.clone()));
        error
            .iter_mut()
            .zip(noise)
            .for_each(|(error, noise)| *error -= noise);
        let count = error.len() as f32;
        let floored = error.iter().map(|error| error * error).sum::<f32>() / count + ERROR_FLOOR;
        error
            .iter_mut()
            .for_each(|error| *error *= 2.0 * OUTPUT_GAIN / (count * floored));

        let weights = &self.network.weights;
        let mut recorded = move || {
            tape.pop()
                .expect("the forward pass records what the backward pass reads")
        };
        let patches = unfold(&error, width, false);
        mix_gradient(&patches, &recorded(), &mut gradients[SYNTHESIS]);
        let mut fine = mix(&patches, &weights[SYNTHESIS]);
        self.timeline(
            COARSE_STAGES.end..STAGES.len(),
            &mut fine,
            &mut recorded,
            gradients,
        );

        resample_gradient(&fine, &recorded(), &mut gradients[UP]);
        let mut coarse = coarsen(&fine, &weights[UP]);
        self.timeline(COARSE_STAGES, &mut coarse, &mut recorded, gradients);
        resample_gradient(&recorded(), &coarse, &mut gradients[DOWN]);
        refine(&coarse, &self.down, &mut fine);

        self.timeline(0..COARSE_STAGES.start, &mut fine, &mut recorded, gradients);
        mix_gradient(&recorded(), &fine, &mut gradients[ANALYSIS]);
        floored.ln()
    }

    /// Carries the gradient of the features back through some timeline.
    fn timeline(
        &self,
        timeline: Range<usize>,
        features: &mut Map,
        recorded: &mut dyn FnMut() -> Map,
        gradients: &mut [Aligned],
    ) {
        for stage in timeline.rev() {
            let (analysis, synthesis) = (2 * stage, 2 * stage + 1);
            let mut active = recorded();
            weight_gradient(&active, features, &mut gradients[FIRST_STAGE + synthesis]);
            self.convolutions[synthesis].apply(features, &mut active, false);
            gate::carry_back(&recorded(), &mut active);
            weight_gradient(&recorded(), &active, &mut gradients[FIRST_STAGE + analysis]);
            self.convolutions[analysis].apply(&active, features, true);
        }
    }
}
