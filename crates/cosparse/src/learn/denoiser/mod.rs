//! Trains a cascade to remove Gaussian noise, of any level, from a set of clean images.
//!
//! Each step draws a few crops, adds fresh noise, and lowers the logarithm of the squared error.

mod backward;
mod crops;
mod descent;
mod step;

use self::crops::{Crops, Picture};
use self::descent::Descent;
use crate::error::ensure;
use crate::model::cascade::Cascade;
use crate::model::{Grid, Signals};
use crate::runtime::Unwatched;
use crate::solver::{Solver, Step, drive};
use crate::{Error, Monitor, Result, Status};

/// The largest steps: from random weights, and from the shipped ones, which need only a nudge.
const RATE_FROM_SCRATCH: f32 = 0.008;
const RATE_FROM_SHIPPED: f32 = 0.002;
/// An image smaller than the first operator's patch teaches nothing.
const SMALLEST_SIDE: usize = 8;

/// Options of [`learn_denoiser`].
#[derive(Clone, Copy, Debug)]
pub struct Training<'a> {
    /// The number of steps, 2,000 by default. Each sees four crops of 64×64 pixels.
    pub steps: usize,
    /// Starts from random weights, and not from the shipped model. That needs some 20,000 steps.
    pub from_scratch: bool,
    /// Chooses the crops, their noise and any random weights.
    pub seed: u64,
    /// Watches the training, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl Default for Training<'_> {
    fn default() -> Self {
        Self {
            steps: 2000,
            from_scratch: false,
            seed: 0,
            monitor: &Unwatched,
        }
    }
}

/// Trains a denoiser on clean images, each in any units.
///
/// Leading axes hold separate images. A last axis of 3 or 4 holds colours, each of which counts as
/// a grey image, and alpha, which is left out.
///
/// ```
/// use cosparse::learn::denoiser::{Training, learn_denoiser};
/// use cosparse::model::{Grid, cascade::Cascade};
///
/// let stripes: Vec<u8> = (0..64 * 64).map(|i| if i % 8 < 3 { 200 } else { 50 }).collect();
/// let training = Training { steps: 2, ..Default::default() };
/// let cascade = learn_denoiser(&[Grid::new(&stripes[..], &[64, 64])], &training)?;
/// assert_ne!(cascade, Cascade::shipped());
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn learn_denoiser(images: &[Grid], training: &Training) -> Result<Cascade> {
    ensure!(training.steps > 0, "steps must be at least 1");
    let crops = Crops::new(pictures(images)?);
    let (start, rate) = match training.from_scratch {
        true => (None, RATE_FROM_SCRATCH),
        false => (
            Some(Cascade::shipped().network().weights.clone()),
            RATE_FROM_SHIPPED,
        ),
    };
    let mut descent = Descent::new(crops, start, rate, training.steps, training.seed);
    match drive(&mut descent, training.steps, training.monitor)?.status {
        Status::Cancelled => Err(Error::Cancelled),
        _ => Ok(Cascade::new(&descent.weights())),
    }
}

impl Solver for Descent {
    fn step(&mut self) -> Result<Step> {
        let loss = self.advance();
        ensure!(loss.is_finite(), "the training diverged");
        Ok(Step::Continue(Some(loss.exp().into())))
    }
}

fn pictures(images: &[Grid]) -> Result<Vec<Picture>> {
    ensure!(!images.is_empty(), "there are no images");
    let mut pictures = Vec::new();
    for (index, image) in images.iter().enumerate() {
        let (window, colours) = match image.shape[..] {
            [.., height, width, channels @ (3 | 4)] => (vec![height, width, 1], channels),
            [.., height, width] => (vec![height, width], 1),
            _ => (vec![0, 0], 1),
        };
        ensure!(
            window[0].min(window[1]) >= SMALLEST_SIDE,
            "image {index} has shape {:?}, but must be at least {SMALLEST_SIDE}×{SMALLEST_SIDE}",
            image.shape
        );
        image.check(&format!("image {index}"))?;
        ensure!(image.missing.is_none(), "image {index} has missing pixels");
        let planes = Signals::patches(vec![image.clone()], &window)?.remove_means(false);
        for plane in (0..planes.count()).filter(|plane| plane % colours < 3) {
            let mut values = vec![0.0; planes.signal_len()];
            planes.read(plane, &mut values);
            pictures.extend(Picture::new(values, window[1]));
        }
    }
    ensure!(
        !pictures.is_empty(),
        "every image is constant, so there is nothing to learn"
    );
    Ok(pictures)
}
