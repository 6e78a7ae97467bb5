//! Recovers an image or a signal from any linear measurements, with a model as its prior.

use super::alternate::{Alternation, FIRST_LEVEL, falling};
use super::denoise::estimate_noise;
use super::denoiser::{Cleaner, Denoiser, Pulse, choose};
use super::fill::fill;
use super::image::Layout;
use super::measured::{Measure, Planar};
use super::noise::{levels, root_mean_square};
use super::planes::{Mixing, Planes, Stack, size};
use super::{Image, Options};
use crate::decode::check_measurements;
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, norm, parts};
use crate::model::Model;
use crate::model::chunks::proceed;
use crate::operator::spectral_norm;
use crate::solver::Run;
use crate::{Error, Monitor, Operator, Recovery, Result, Scalar, Status};

/// The weight of the prior against noisy data.
const STRENGTH: f64 = 0.7;
/// The estimate has settled once a round moves it by less than this share of the level. Each
/// round sees another view of the image, which never settles in full, so the share grows with time.
const SETTLED: f64 = 0.25;
/// The damping of the fit in which noise is looked for.
const PROBE_DAMPING: f64 = 0.01;
/// What an estimate of the noise is multiplied by. While the level falls it takes in aliasing, which
/// a loose fit would keep alive; at the end it misses noise that has passed for detail.
const NOISE_SHARES: (f64, f64) = (0.35, 1.15);
/// The last level is held for this many more rounds if the noise is near it.
const HELD: usize = 12;
/// The noise is estimated again at every so many levels, as the aliasing that hid it fades.
const PROBE_INTERVAL: usize = 3;
/// The loop may take this many rounds for each level.
const PATIENCE: usize = 16;

/// Recovers `x` from `y = A x + noise`. The noise level is estimated unless it is given.
///
/// The operator's input shape is the image's; a last axis of 3 is colour. With an image model, a
/// flat input of `n²` entries is taken as a square.
///
/// ```
/// use cosparse::Operator;
/// use cosparse::operator::Mask;
/// use cosparse::restore::{Options, reconstruct};
///
/// let image: Vec<f32> = (0..32 * 32).map(|i| (i % 32) as f32).collect();
/// let keep: Vec<bool> = (0..32 * 32).map(|i| i % 3 == 0).collect();
/// let a = Mask::new(&[32, 32], &keep)?;
/// let y: Vec<f32> = image.iter().step_by(3).copied().collect();
/// let recovery = reconstruct(&a as &dyn Operator<f32>, &y, &Options::default())?;
/// assert!(recovery.converged() && (recovery.x[400] - image[400]).abs() < 0.5);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn reconstruct<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    options: &Options,
) -> Result<Recovery<T>> {
    check_measurements(a, y)?;
    ensure_nonnegative("noise_std", options.noise_std.unwrap_or(0.0))?;
    let layout = layout(a.input_shape(), options.prior, T::IS_COMPLEX)?;
    let denoiser = &*choose(options.prior, &layout)?;
    a.check()?;
    let planar = Planar {
        a,
        norm: spectral_norm(a)?,
        group: layout.groups()[0],
    };
    let scale = norm(y) / (a.rows() as f64).sqrt();
    if scale == 0.0 || planar.norm == 0.0 {
        let status = if scale == 0.0 {
            Status::Converged
        } else {
            Status::Infeasible
        };
        return Ok(report(
            vec![T::zero(); a.cols()],
            denoiser,
            Run {
                status,
                iterations: 0,
            },
            norm(y),
            options.noise_std,
        ));
    }
    // White noise is white in any arrangement, so the measurements themselves bound its level.
    let arranged = if a.output_shape().len() == 2 {
        a.output_shape()
    } else {
        &[a.rows()]
    };
    let noise = options
        .noise_std
        .map_or_else(|| estimate_noise(&Image::new(y, arranged)), Ok)?;
    let unit = scale * planar.group.noise_divisor();
    let problem = Problem {
        a: &planar,
        y: parts(y)
            .iter()
            .map(|part| (part.real_f64() / scale) as f32)
            .collect(),
        zeros: Stack::zeros(layout.shape, planar.group.count),
        noise: (noise / unit).min(1e6),
        is_noise_given: options.noise_std.is_some(),
    };
    let (estimate, mut run, noise) = problem.solve(denoiser, options.monitor)?;
    let x = planar.signal(&estimate.values, scale / planar.norm);
    let mut residual = vec![T::zero(); y.len()];
    a.apply(&x, &mut residual)?;
    add_scaled(&mut residual, -T::one(), y);
    // Loose enough for an operator that the few steps of each fit cannot invert in full.
    let explained = 3.0 * noise * unit * (y.len() as f64).sqrt() + 0.02 * norm(y);
    if run.status == Status::Converged && options.noise_std.is_some() && norm(&residual) > explained
    {
        run.status = Status::Infeasible;
    }
    Ok(report(
        x,
        denoiser,
        run,
        norm(&residual),
        options.noise_std.or(Some(noise * unit)),
    ))
}

fn report<T: Scalar>(
    x: Vec<T>,
    denoiser: &dyn Denoiser,
    run: Run,
    residual_norm: f64,
    noise_std: Option<f64>,
) -> Recovery<T> {
    // A denoiser is the gradient of no stated penalty, so the objective is the data's term alone.
    Recovery {
        noise_std,
        ..Recovery::new(
            x,
            denoiser.name(),
            run,
            residual_norm.powi(2) / 2.0,
            residual_norm,
        )
    }
}

fn layout(shape: &[usize], prior: Option<&Model>, complex: bool) -> Result<Layout> {
    let wants_image = prior.is_none_or(|model| {
        model
            .patterns()
            .patch_shape()
            .is_some_and(|sides| sides.len() == 2)
    });
    if let (&[len], true) = (shape, wants_image) {
        ensure!(
            len.isqrt().pow(2) == len,
            "the prior is for images, but A takes {len} numbers in a row, which make no square: \
             give it a shape by composing it with the identity on that shape"
        );
        return Layout::new(&[len.isqrt(); 2], None, None, complex);
    }
    ensure!(
        !matches!((shape, complex), ([_, _, 4], _) | ([_, _, 3], true)),
        "the shape {shape:?} is neither real colour nor plainly a volume: put a volume's short axis first"
    );
    Layout::new(shape, None, None, complex)
}

/// The problem in the loop's units.
struct Problem<'a> {
    a: &'a dyn Measure,
    y: Vec<f32>,
    zeros: Stack,
    /// The noise's deviation in each number of `y`, or an upper bound on it.
    noise: f64,
    is_noise_given: bool,
}

impl Problem<'_> {
    /// The estimate, how the run ended, and the noise level.
    fn solve(&self, denoiser: &dyn Denoiser, monitor: &dyn Monitor) -> Result<(Stack, Run, f64)> {
        let mut start = self.zeros.clone();
        self.a.fit(&mut start, &self.y, PROBE_DAMPING, &|| Ok(()))?;
        self.fill_unseen(&mut start)?;
        let mixing = Mixing::of(&start);
        let mut alternation = Alternation::new(Cleaner { denoiser, mixing }, start, 1.0, None);
        let mut noise = self.noise;
        let status = match self.descend(&mut alternation, denoiser.descent(), &mut noise, monitor) {
            Err(Error::Cancelled) => Status::Cancelled,
            other => other?,
        };
        Ok((
            alternation.estimate,
            Run {
                status,
                iterations: alternation.rounds,
            },
            noise,
        ))
    }

    /// Fills in the pixels that no measurement touches. Left at zero, they would pass for texture.
    fn fill_unseen(&self, start: &mut Stack) -> Result<()> {
        let echo = self.a.adjoint(&gaussian(&mut generator(0), self.y.len()))?;
        let shape = start.shape;
        for (plane, echo) in start.planes_mut().zip(echo.chunks_exact(size(shape))) {
            if echo.iter().any(|&echo| echo != 0.0) {
                let unseen = plane.iter_mut().zip(echo).filter(|(_, echo)| **echo == 0.0);
                unseen.for_each(|(value, _)| *value = f32::NAN);
                fill(plane, shape);
            }
        }
        Ok(())
    }

    /// Lowers the denoiser's level, and stays at each until the estimate has settled there.
    fn descend(
        &self,
        alternation: &mut Alternation,
        (count, last): (usize, f64),
        noise: &mut f64,
        monitor: &dyn Monitor,
    ) -> Result<Status> {
        let (limit, mixing) = (PATIENCE * count, Mixing::of(&alternation.estimate));
        let mut probe = self.zeros.clone();
        self.a.fit(
            &mut probe,
            &gaussian(&mut generator(0), self.y.len()),
            PROBE_DAMPING,
            &|| proceed(monitor, 0, limit),
        )?;
        let noise_gain = root_mean_square(&levels(&probe, &mixing));
        let contrast = |estimate: &dyn Planes| estimate.contrast(&mixing);
        for (index, share) in falling(FIRST_LEVEL, last, count)
            .chain([last; HELD])
            .enumerate()
        {
            if index == count && 2.0 * *noise < last * contrast(&alternation.estimate) {
                break;
            }
            let done = alternation.rounds;
            if !self.is_noise_given && index % PROBE_INTERVAL == 0 {
                let mut fitted = alternation.estimate.clone();
                self.a.fit(&mut fitted, &self.y, PROBE_DAMPING, &|| {
                    proceed(monitor, done, limit)
                })?;
                *noise = self
                    .noise
                    .min(root_mean_square(&levels(&fitted, &mixing)) / noise_gain);
            }
            let noise = match (self.is_noise_given, index < count) {
                (true, _) => *noise,
                (false, true) => NOISE_SHARES.0 * *noise,
                (false, false) => NOISE_SHARES.1 * *noise,
            };
            for attempt in 0.. {
                let (done, before) = (alternation.rounds, alternation.estimate.clone());
                if done == limit {
                    return Ok(Status::IterationLimit);
                }
                let pulse: Pulse = &|| proceed(monitor, done, limit);
                let level = (share * contrast(&before)).max(noise).max(1e-6);
                let damping = STRENGTH * (noise / level).powi(2);
                let fit =
                    &mut |estimate: &mut Stack, _| self.a.fit(estimate, &self.y, damping, pulse);
                alternation.round(level, fit, pulse)?;
                let mut change = before.values;
                add_scaled(&mut change, -1.0, &alternation.estimate.values);
                let settled = SETTLED * (1.0 + f64::from(attempt) / 4.0);
                if norm(&change) <= settled * level * (change.len() as f64).sqrt() {
                    break;
                }
            }
        }
        Ok(Status::Converged)
    }
}
