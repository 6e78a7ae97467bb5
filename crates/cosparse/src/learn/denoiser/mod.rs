//! Trains a cascade to remove noise of any level, from clean images, from pairs, or from noisy ones alone.
//!
//! Each step draws a few noisy crops, and lowers the logarithm of their squared errors.

mod backward;
mod clean;
mod crops;
mod descent;
mod noisy;
mod recorded;
mod step;

use std::fmt;

use rand::RngExt;

use self::crops::Album;
use self::descent::{Descent, Draw, random_weights};
use self::noisy::Noisy;
use self::recorded::Known;
use crate::array::Stack;
use crate::error::ensure;
use crate::linalg::random::generator;
use crate::model::cascade::Cascade;
use crate::model::cascade::aligned::Recycler;
use crate::model::{Grid, Signals};
use crate::runtime::{Stage, Unwatched, check};
use crate::{Error, Monitor, Progress, Result};

/// The largest steps: from random weights, and from trained ones, which need only a nudge.
const RATE_FROM_SCRATCH: f32 = 0.004;
const RATE_FROM_TRAINED: f32 = 0.001;
/// Where there are both clean images and pairs, the share of the crops that the pairs give.
const PAIRED: f32 = 0.3;
/// An image smaller than the first operator's patch teaches nothing.
const SMALLEST_SIDE: usize = 8;
const STEPS_BETWEEN_CHECKPOINTS: usize = 1000;

/// Options of [`learn_denoiser`].
#[derive(Clone, Copy, Debug)]
pub struct Training<'a> {
    /// The number of steps, 1,000 by default. Each sees eight crops of 64×64 pixels.
    pub steps: usize,
    /// Whether the images are noisy, with no clean twins. Their noise is learned, and the cascade
    /// changes only as far as that makes it better on a part of them that is withheld.
    pub noisy: bool,
    /// Noisy images, each with its clean twin in the same units. They teach noise that is not white.
    pub pairs: &'a [[Grid<'a>; 2]],
    /// The cascade to start from; by default the shipped one.
    pub initial: Option<&'a Cascade>,
    /// Keeps only its layers, and starts from random weights. That needs some 20,000 steps.
    pub from_scratch: bool,
    /// Chooses the crops, their noise and any random weights.
    pub seed: u64,
    /// Lets a training that was stopped go on, to the model that it would have reached.
    pub checkpoints: Option<&'a dyn Checkpoints>,
    /// Watches the training, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl Default for Training<'_> {
    fn default() -> Self {
        Self {
            steps: 1000,
            noisy: false,
            pairs: &[],
            initial: None,
            from_scratch: false,
            seed: 0,
            checkpoints: None,
            monitor: &Unwatched,
        }
    }
}

/// Where a training keeps its state. Each checkpoint is also a model file, of the cascade so far.
pub trait Checkpoints: Sync {
    /// The latest checkpoint, if there is one.
    fn latest(&self) -> Result<Option<Vec<u8>>>;
    /// Replaces it. That happens every 1,000 steps, and when the training ends or is cancelled.
    fn keep(&self, checkpoint: &[u8]) -> Result<()>;
}

impl fmt::Debug for dyn Checkpoints + '_ {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Checkpoints")
    }
}

/// Trains a denoiser on images, each in any units.
///
/// Leading axes hold separate images. A last axis of 3 or 4 holds colours, and alpha, which is left out.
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
    ensure!(
        !(images.is_empty() && training.pairs.is_empty()),
        "there are no images"
    );
    ensure!(
        !training.noisy || (training.pairs.is_empty() && !training.from_scratch),
        "noisy images alone adapt a trained model, so they go with neither pairs nor from_scratch"
    );
    let _recycler = Recycler::new();
    let initial = training.initial.cloned().unwrap_or_else(Cascade::shipped);
    let (design, seed) = (&initial.network().design, training.seed);
    let (weights, rate) = match training.from_scratch {
        true => (random_weights(design, seed), RATE_FROM_SCRATCH),
        false => (initial.network().weights.clone(), RATE_FROM_TRAINED),
    };
    let mut descent = Descent::new(design.clone(), weights, rate, seed);
    if let Some(checkpoint) = training.checkpoints.map_or(Ok(None), |own| own.latest())? {
        descent.resume(&checkpoint)?;
        ensure!(
            descent.done <= training.steps,
            "the checkpoint is at step {}, beyond the {} that were asked for",
            descent.done,
            training.steps
        );
    }

    let reading = &Stage::new(training.monitor, descent.done..descent.done, training.steps);
    if training.noisy {
        let mut all = Vec::new();
        for (index, image) in images.iter().enumerate() {
            all.extend(pictures(image, &format!("image {index}"))?);
        }
        let noisy = Noisy::new(&all, &initial, reading)?;
        drop(all);
        let draw = |seeds: &[u64], crop: usize| noisy.draw(seeds[crop]);
        descend(&mut descent, &draw, training)?;
        let judging = Stage::new(training.monitor, descent.done..descent.done, training.steps);
        return noisy.best(&descent.weights(), &judging);
    }
    let (clean, known) = examples(images, training.pairs, design.planes, reading)?;
    let draw = |seeds: &[u64], crop: usize| {
        let rng = &mut generator(seeds[crop]);
        match (&clean, &known) {
            (Some(clean), _) if known.is_none() || rng.random::<f32>() >= PAIRED => {
                clean::draw(clean, design.planes, rng)
            }
            (_, known) => recorded::draw(known.as_ref().expect("there are examples"), rng),
        }
    };
    descend(&mut descent, &draw, training)?;
    Ok(descent.cascade())
}

/// The clean pictures, and those whose noise is known. There is at least one.
fn examples(
    images: &[Grid],
    pairs: &[[Grid; 2]],
    planes: usize,
    reading: &dyn Monitor,
) -> Result<(Option<Album>, Option<Album<Known>>)> {
    let (mut clean, mut known) = (Vec::new(), Vec::new());
    for (index, image) in images.iter().enumerate() {
        check(reading)?;
        let pictures = pictures(image, &format!("image {index}"))?;
        clean.extend((pictures.iter().filter_map(clean::scaled)).map(|picture| (picture, ())));
    }
    for (index, [noisy, twin]) in pairs.iter().enumerate() {
        ensure!(
            noisy.shape == twin.shape,
            "the images of pair {index} have the shapes {:?} and {:?}",
            noisy.shape,
            twin.shape
        );
        let noisy = pictures(noisy, &format!("the noisy image of pair {index}"))?;
        let twin = pictures(twin, &format!("the clean image of pair {index}"))?;
        for (noisy, twin) in noisy.iter().zip(&twin) {
            known.extend(recorded::paired([noisy, twin], planes, reading)?);
        }
    }
    let (clean, known) = (Album::new(clean), Album::new(known));
    ensure!(
        clean.is_some() || known.is_some(),
        "every image is constant, so there is nothing to learn"
    );
    Ok((clean, known))
}

fn descend(descent: &mut Descent, draw: Draw, training: &Training) -> Result<()> {
    let keep = |descent: &Descent| {
        (training.checkpoints).map_or(Ok(()), |own| own.keep(&descent.checkpoint()))
    };
    let mut error = None;
    while descent.done < training.steps {
        let progress = Progress {
            iteration: descent.done,
            limit: training.steps,
            error,
        };
        if !training.monitor.proceed(progress) {
            return keep(descent).and(Err(Error::Cancelled));
        }
        let loss = descent.advance(draw, training.steps);
        ensure!(loss.is_finite(), "the training diverged");
        error = Some(loss.exp().into());
        if descent.done.is_multiple_of(STEPS_BETWEEN_CHECKPOINTS) || descent.done == training.steps
        {
            keep(descent)?;
        }
    }
    Ok(())
}

/// The pictures in an array, each of one plane or three.
fn pictures(image: &Grid, name: &str) -> Result<Vec<Stack<f64>>> {
    let (window, channels) = match image.shape[..] {
        [.., height, width, channels @ (3 | 4)] => (vec![height, width, 1], channels),
        [.., height, width] => (vec![height, width], 1),
        _ => (vec![0, 0], 1),
    };
    ensure!(
        window[0].min(window[1]) >= SMALLEST_SIDE,
        "{name} has shape {:?}, but must be at least {SMALLEST_SIDE}×{SMALLEST_SIDE}",
        image.shape
    );
    image.check(name)?;
    ensure!(image.missing.is_none(), "{name} has missing pixels");
    let planes = Signals::patches(vec![image.clone()], &window)?.remove_means(false);
    let picture = |first: usize| {
        let mut picture = Stack::zeros([1, window[0], window[1]], channels.min(3));
        (picture.planes_mut().zip(first..)).for_each(|(values, plane)| {
            planes.read(plane, values);
        });
        picture
    };
    Ok((0..planes.count()).step_by(channels).map(picture).collect())
}
