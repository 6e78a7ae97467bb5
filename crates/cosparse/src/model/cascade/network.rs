//! The cascade's forward pass: from an image with noise of unit variance to an estimate of that noise.
//!
//! An analysis operator turns each 8x8 patch, less its mean, into a vector of features. Each stage
//! then adds `S gate(Ω h)` to the features `h`, where the analysis operator `Ω` and the
//! synthesis `S` act on 3x3 neighbourhoods. The middle stages run on a grid half as fine, and a last
//! synthesis turns the features back into patches.

use super::convolution::Convolution;
use super::gate;
use super::map::{Aligned, Map, lane_sum};
use super::product::transposed;
use super::resample::{PATCH_LEN, coarsen, fold, for_each_row, mix, refine, unfold};
use crate::runtime::parallel;

/// Channels on the fine grid, which has a vector for every 2x2 pixels.
pub(crate) const FINE: usize = 48;
/// Channels on the coarse grid, which has a vector for every 4x4 pixels.
pub(crate) const COARSE: usize = 64;
/// The channels of each stage.
pub(crate) const STAGES: [usize; 6] = [FINE, FINE, COARSE, COARSE, FINE, FINE];
/// The stages that run on the coarse grid.
pub(crate) const COARSE_STAGES: std::ops::Range<usize> = 2..4;
/// The sides of an image must be multiples of this.
pub(crate) const CELL: usize = 4;

/// Where each matrix lies in the list of weights. Each stage's `Ω` and `S` follow, from `FIRST_STAGE`.
pub(crate) const ANALYSIS: usize = 0;
pub(crate) const SYNTHESIS: usize = 1;
pub(crate) const DOWN: usize = 2;
pub(crate) const UP: usize = 3;
pub(crate) const FIRST_STAGE: usize = 4;

/// Sixteen patches cover each pixel; this keeps the last operator's weights as large as the rest.
pub(crate) const OUTPUT_GAIN: f32 = 0.125;
/// The root-mean-square that features approach as the contrast grows without limit.
const SATURATION: f32 = 8.0;

/// The rows and columns of each matrix of weights.
pub(crate) fn shapes() -> impl Iterator<Item = [usize; 2]> {
    let ends = [
        [PATCH_LEN, FINE],
        [PATCH_LEN, FINE],
        [4 * FINE, COARSE],
        [4 * FINE, COARSE],
    ];
    ends.into_iter().chain(
        STAGES
            .into_iter()
            .flat_map(|channels| [[9 * channels + 1, channels]; 2]),
    )
}

/// The weights, with the forms of them that the forward pass multiplies by.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub weights: Vec<Aligned>,
    synthesis: Aligned,
    up: Aligned,
    convolutions: Vec<Convolution>,
}

impl Network {
    pub fn new(weights: Vec<Aligned>) -> Self {
        let convolutions = parallel::map(usize::MAX, 2 * STAGES.len(), |i| {
            Convolution::new(&weights[FIRST_STAGE + i], STAGES[i / 2])
        });
        let (synthesis, up) = (
            transposed(&weights[SYNTHESIS], FINE),
            transposed(&weights[UP], COARSE),
        );
        Self {
            weights,
            synthesis,
            up,
            convolutions,
        }
    }

    /// The noise in `image`. Each map that the gradient will need is shown to `record`, in order.
    pub fn noise(&self, image: &[f32], width: usize, record: &mut dyn FnMut(&Map)) -> Vec<f32> {
        let mut patches = unfold(image, width, true);
        for_each_row(&mut patches, |_, row| {
            row.chunks_exact_mut(PATCH_LEN).for_each(normalise)
        });
        record(&patches);
        let mut fine = mix(&patches, &self.weights[ANALYSIS]);
        drop(patches);
        let mut active = fine.with_channels(FINE);
        self.stages(0..COARSE_STAGES.start, &mut fine, &mut active, record);

        record(&fine);
        let mut coarse = coarsen(&fine, &self.weights[DOWN]);
        let mut coarse_active = coarse.with_channels(COARSE);
        self.stages(COARSE_STAGES, &mut coarse, &mut coarse_active, record);
        record(&coarse);
        refine(&coarse, &self.up, &mut fine);

        self.stages(
            COARSE_STAGES.end..STAGES.len(),
            &mut fine,
            &mut active,
            record,
        );
        drop(active);
        record(&fine);
        let mut noise = fold(&mix(&fine, &self.synthesis));
        noise.iter_mut().for_each(|value| *value *= OUTPUT_GAIN);
        noise
    }

    fn stages(
        &self,
        stages: std::ops::Range<usize>,
        features: &mut Map,
        active: &mut Map,
        record: &mut dyn FnMut(&Map),
    ) {
        for stage in stages {
            record(features);
            self.convolutions[2 * stage].apply(features, active, false);
            record(active);
            gate::apply(active);
            record(active);
            self.convolutions[2 * stage + 1].apply(active, features, true);
        }
    }
}

/// Removes a patch's mean and bounds its size, so that no contrast lies far outside the training.
fn normalise(patch: &mut [f32]) {
    let mean = lane_sum(patch, |value| value) / PATCH_LEN as f32;
    let power = lane_sum(patch, |value| (value - mean) * (value - mean)) / PATCH_LEN as f32;
    let gain = (1.0 + power / (SATURATION * SATURATION)).sqrt().recip();
    patch
        .iter_mut()
        .for_each(|value| *value = (*value - mean) * gain);
}
