//! Recovers an image or a signal from any linear measurements, with a model as its prior.

use super::descent::{Reconstruction, withhold};
use super::job::{Job, Task};
use super::planar::Planar;
use super::{Image, Options};
use crate::array::{Layout, Stack};
use crate::decode::check_measurements;
use crate::denoiser::Denoiser;
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::{add_scaled, cast, dot, norm, parts};
use crate::model::Model;
use crate::noise::white_std;
use crate::operator::spectral_norm;
use crate::solver::Run;
use crate::{Operator, Recovery, Result, Scalar, Status};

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
    ensure!(
        options.noise.is_none(),
        "reconstruct takes white noise: give another model to recover"
    );
    let job = Job::new(Task::Inpaint, &layout, options)?;
    let denoiser = job.denoiser();
    a.check()?;
    let planar = Planar::new(a, spectral_norm(a)?, layout.groups()[0]);
    let (offset, rest) = match denoiser.ignores_offset() {
        true => centred(a, y, planar.norm)?,
        false => (T::zero(), y.to_vec()),
    };
    let scale = norm(&rest) / (a.rows() as f64).sqrt();
    if scale == 0.0 || planar.norm == 0.0 {
        let status = if scale == 0.0 {
            Status::Converged
        } else {
            Status::Infeasible
        };
        return Ok(report(
            vec![offset; a.cols()],
            denoiser,
            Run {
                status,
                iterations: 0,
            },
            norm(&rest),
            options.noise_std,
        ));
    }
    // White noise is white in any arrangement, so the measurements themselves bound its level.
    let arranged = if a.output_shape().len() == 2 {
        a.output_shape()
    } else {
        &[a.rows()]
    };
    let (noise, is_floor) = match options.noise_std {
        Some(std) => (std, false),
        None => white_std(&Image::new(y, arranged))?,
    };
    let (meaning, numbers) = (planar.group.meaning(), parts(&rest));
    let unit = scale * meaning.noise_divisor();
    let problem = Reconstruction {
        a: &planar,
        y: Stack {
            shape: [1, 1, numbers.len()],
            values: numbers
                .iter()
                .map(|part| (part.real_f64() / scale) as f32)
                .collect(),
        },
        meaning,
        noise: (noise / unit).min(1e6),
        is_floor,
        withheld: options.noise_std.is_none().then(|| withhold(a, &rest)),
    };
    let zeros = Stack::zeros(layout.shape, planar.group.count);
    let (estimate, mut run, noise) = problem.solve(zeros, denoiser, options.monitor)?;
    let mut x = planar.signal(&estimate.values, scale / planar.norm);
    x.iter_mut().for_each(|x| *x += offset);
    let mut residual = vec![T::zero(); y.len()];
    a.apply(&x, &mut residual)?;
    add_scaled(&mut residual, -T::one(), y);
    // Loose enough for an operator that the few steps of each fit cannot invert in full.
    let explained = 3.0 * noise * unit * (y.len() as f64).sqrt()
        + 0.02 * norm(&rest)
        + 8.0 * T::PRECISION * norm(y);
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

/// The constant signal that fits best, and what it leaves of `y`. A large one would use up the
/// digits of the loop's single precision.
fn centred<T: Scalar>(a: &dyn Operator<T>, y: &[T], a_norm: f64) -> Result<(T, Vec<T>)> {
    let (mut flat, mut rest) = (vec![T::zero(); y.len()], y.to_vec());
    a.apply(&vec![T::one(); a.cols()], &mut flat)?;
    let size = norm(&flat);
    if size <= 1e-3 * a_norm * (a.cols() as f64).sqrt() || !size.is_normal() {
        return Ok((T::zero(), rest));
    }
    let unit: Vec<T::Wide> = flat
        .iter()
        .map(|value| value.cast::<T::Wide>().scaled(1.0 / size))
        .collect();
    let offset: T = dot(&unit, &cast(y)).scaled(1.0 / size).cast();
    add_scaled(&mut rest, -offset, &flat);
    if norm(&rest) <= 16.0 * T::PRECISION * norm(y) {
        rest.fill(T::zero());
    }
    Ok((offset, rest))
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
