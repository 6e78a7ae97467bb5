//! The main entry point: recovery with a prior and a noise level learned from the measurements.

mod classify;
mod gaps;
mod generalized;
mod inference;
mod intercept;
mod joint;
mod modelled;
mod regress;
mod reweighting;
mod samples;
mod selection;
mod spread;
mod stacking;
mod standard;
mod start;
mod steps;
mod task;
mod uncertainty;

pub use classify::{Classification, classify};
pub use generalized::regress_counts;
pub use regress::{Regression, regress, regress_weighted};
pub use selection::{credible_sets, select};
pub use uncertainty::Uncertainty;

use std::f64::consts::FRAC_1_SQRT_2;

use self::gaps::Signal;
use self::modelled::with_model;
use self::reweighting::Fitter;
use self::task::Task;
use crate::decode::batch::check_result_count;
use crate::decode::check_measurements;
use crate::decode::compressible::{lomax_map, residual_norm};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::{converted, norm, parts};
use crate::model::Model;
use crate::model::cascade::Cascade;
use crate::noise::Noise;
use crate::operator::{Adjoint, Product, Repeated, check_basis, real_part};
use crate::prior::penalty::Groups;
use crate::prior::{MultivariateLomax, Prior};
use crate::runtime::{Stages, Unwatched};
use crate::solver::bayes::{self, Given, Sharing};
use crate::solver::{Run, Units};
use crate::{Error, Monitor, Operator, Recovery, Result, Scalar, Status};

/// What is known about the signal beforehand.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub enum Belief<'a> {
    /// Only that its coefficients are sparse or compressible: learn how much so.
    #[default]
    Learned,
    /// The magnitudes of its coefficients are independent draws from this distribution.
    Distribution(Prior),
    /// Its coefficients are one draw from this distribution. The estimate is then [`lomax_map`]'s.
    Lomax(&'a MultivariateLomax),
    /// It is a picture, as the shipped model knows them; see [`crate::restore::reconstruct`].
    Image,
    /// It, or each of its patches, follows a learned model.
    Model(&'a Model),
}

/// Options of [`recover`]. None is needed.
#[derive(Clone, Copy)]
pub struct Settings<'a, T: Scalar> {
    /// Maps the signal to compressible coefficients, with `Bᴴ B = I`.
    pub basis: Option<&'a dyn Operator<T>>,
    /// What is known about the signal.
    pub prior: Belief<'a>,
    /// What is known of the noise. The rest is learned.
    pub noise: Option<&'a Noise>,
    /// In its place, the root mean square of white noise on a measurement.
    pub noise_std: Option<f64>,
    /// Whether the signal is real and nowhere negative.
    pub nonnegative: bool,
    /// A label for each coefficient. Those with equal labels share a variance, so they are large or
    /// small together.
    pub groups: Option<&'a [i64]>,
    /// Whether `y` holds the measurements of several signals, one after the other, whose coefficients
    /// share their variances. So then does the report's `x`.
    pub joint: bool,
    /// The most rounds of a fit.
    pub max_iter: Option<usize>,
    /// Watches the solve, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl<T: Scalar> Default for Settings<'_, T> {
    fn default() -> Self {
        Self {
            basis: None,
            prior: Belief::Learned,
            noise: None,
            noise_std: None,
            nonnegative: false,
            groups: None,
            joint: false,
            max_iter: None,
            monitor: &Unwatched,
        }
    }
}

/// Recovers `x` from `y = A x + noise`, with nothing to tune.
///
/// The estimate is the posterior mean under a heavy-tailed prior, one for each band of the basis,
/// which is learned together with the noise. The report holds both, error bars, and the
/// `method` that the evidence favoured. Its `objective` is the expected squared error.
///
/// ```
/// use cosparse::recover::{Settings, recover};
/// use cosparse::{Operator, operator::gaussian};
///
/// let mut x = vec![0.0; 100];
/// (x[3], x[50], x[77]) = (2.0, -1.0, 0.5);
/// let (a, mut y) = (gaussian::<f64>(25, 100, 0)?, vec![0.0; 25]);
/// a.apply(&x, &mut y)?;
/// let recovery = recover(&a, &y, &Settings::default())?;
/// assert!(recovery.x.iter().zip(&x).all(|(found, x)| (found - x).abs() < 1e-9));
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn recover<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    let signals = if settings.joint {
        y.len().div_ceil(a.rows().max(1)).max(1)
    } else {
        1
    };
    let whole = &Repeated::times(a, signals);
    check_measurements(if signals > 1 { whole } else { a }, y)?;
    check_result_count(a, signals)?;
    a.check()?;
    let (labels, count) = (
        settings.groups.map(<[i64]>::len),
        settings.basis.map_or(a.cols(), Operator::rows),
    );
    ensure!(
        labels.is_none_or(|labels| labels == count),
        "groups has {} labels, but there are {count} coefficients",
        labels.unwrap_or(0)
    );
    ensure!(
        (signals == 1 && labels.is_none())
            || matches!(settings.prior, Belief::Learned | Belief::Distribution(_)),
        "groups and joint share the variances of a learned or a scalar prior, but this prior has none"
    );
    ensure_nonnegative("noise_std", settings.noise_std.unwrap_or(0.0))?;
    ensure!(settings.max_iter != Some(0), "max_iter must be at least 1");
    let settings = &Settings {
        monitor: &Stages::new(settings.monitor),
        ..*settings
    };
    let mut recovery = match signals {
        1 => under_any_noise(a, y, settings)?,
        _ => joint::recover(a, y, settings)?,
    };
    let projected = |x: &T| T::of(x.real_f64().max(0.0));
    if settings.nonnegative && recovery.x.iter().any(|x| *x != projected(x)) {
        // Where the prior is not on the entries, a projection can only come closer to the truth.
        recovery.x.iter_mut().for_each(|x| *x = projected(x));
        recovery.residual_norm = residual_norm(whole, y, &recovery.x)?;
    }
    Ok(recovery)
}

fn under_any_noise<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    let fitter = Fitter {
        fit: &under_white_noise,
        rows_have_order: true,
    };
    reweighting::recover(a, y, settings, fitter)
}

/// Solves for one or more signals under white noise, whatever the settings' model.
fn under_white_noise<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    let stages = Stages::new(settings.monitor);
    let settings = &Settings {
        monitor: &stages,
        ..*settings
    };
    let mut recovery = match settings.basis {
        None => recover_coefficients(a, None, y, settings)?,
        Some(basis) => {
            let (taken, n) = (basis.cols(), a.cols());
            ensure!(
                taken == n,
                "the basis takes {taken} entries, but A takes {n}"
            );
            check_basis(basis)?;
            let product = Product::new(a, Adjoint(basis))?;
            let mut recovery =
                recover_coefficients(&product, Some(Signal { a, basis }), y, settings)?;
            let signals = y.len() / a.rows();
            let mut signal = vec![T::zero(); signals * n];
            Repeated::times(basis, signals).adjoint(&recovery.x, &mut signal)?;
            recovery.x = signal;
            if stages.cancelled() {
                recovery.std = None;
            } else if let Some(std) = &recovery.std {
                let noise_std = recovery.noise_std.unwrap_or(0.0);
                let each = std
                    .chunks(basis.rows())
                    .map(|std| spread::of_signal(a, basis, std, noise_std, &stages));
                recovery.std = Some(each.collect::<Result<Vec<_>>>()?.concat());
            }
            recovery
        }
    };
    if stages.cancelled() {
        recovery.status = Status::Cancelled;
    }
    Ok(recovery)
}

/// Solves for what `a` takes: the coefficients of the `signal`, if there is a basis.
fn recover_coefficients<T: Scalar>(
    a: &dyn Operator<T>,
    signal: Option<Signal<T>>,
    y: &[T],
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    match settings.prior {
        Belief::Learned | Belief::Distribution(_)
            if T::IS_COMPLEX && settings.nonnegative && signal.is_none() =>
        {
            fit_real_part(a, y, settings)
        }
        Belief::Learned | Belief::Distribution(_) => {
            fit_coefficients(a, y, signal, settings, false)
        }
        Belief::Image => with_model(a, y, &Model::Cascade(Cascade::shipped()), settings),
        Belief::Model(model) => with_model(a, y, model, settings),
        Belief::Lomax(prior) => {
            let learning = Settings {
                prior: Belief::Learned,
                ..*settings
            };
            let noise_std = match settings.noise_std {
                None => recover_coefficients(a, signal, y, &learning)?.noise_std,
                given => given,
            };
            lomax_map(a, y, prior, noise_std.unwrap_or(0.0), settings.monitor)
        }
    }
}

/// The posterior of a real signal, whose complex measurements share their noise between their parts.
fn fit_real_part<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    let Settings {
        prior,
        noise_std,
        nonnegative,
        groups,
        max_iter,
        monitor,
        ..
    } = *settings;
    let halved = noise_std.map(|std| std * FRAC_1_SQRT_2);
    let settings = Settings {
        prior,
        noise_std: halved,
        nonnegative,
        groups,
        max_iter,
        monitor,
        ..Settings::default()
    };
    let real = fit_coefficients(&*real_part(a)?, parts(y), None, &settings, false)?;
    let run = Run {
        status: real.status,
        iterations: real.iterations,
    };
    Ok(Recovery {
        std: real.std.map(converted),
        noise_std: noise_std.or(real.noise_std.map(|std| std / FRAC_1_SQRT_2)),
        prior: real.prior,
        inclusion: real.inclusion,
        effects: real.effects,
        ..Recovery::new(
            converted(real.x),
            real.method,
            run,
            real.objective,
            real.residual_norm,
        )
    })
}

/// The posterior under independent priors, for a regression or for the coefficients of a `signal`.
fn fit_coefficients<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    signal: Option<Signal<T>>,
    settings: &Settings<T>,
    is_regression: bool,
) -> Result<Recovery<T>> {
    let known = match settings.prior {
        Belief::Distribution(prior) => Some(prior),
        _ => None,
    };
    let (whole, groups) = (&Repeated::new(a, y), Groups::new(a.cols(), settings.groups));
    let (m, n, signals) = (whole.rows(), whole.cols(), y.len() / a.rows());
    let nothing = |status| {
        let run = Run {
            status,
            iterations: 0,
        };
        let mut recovery = Recovery::new(vec![T::zero(); n], "zero", run, 0.0, norm(y));
        recovery.noise_std = settings.noise_std.or(Some(norm(y) / (m as f64).sqrt()));
        recovery.std = Some(vec![T::Real::of(0.0); n]);
        (recovery.prior, recovery.inclusion) = (known, Some(vec![0.0; groups.count()]));
        recovery
    };
    let mut recovery = match Units::of(whole, y)? {
        // Either y is zero, or A is, and then only noise can account for y.
        None => nothing(match settings.noise_std {
            Some(std) if norm(y) > 2.0 * std * (m as f64).sqrt() => Status::Stalled,
            _ => Status::Converged,
        }),
        Some(units) => {
            let bands = settings
                .basis
                .filter(|_| known.is_none())
                .and_then(Operator::bands);
            // A group has one prior, which is that of its first member's band.
            let band = |j: usize| {
                groups
                    .members(groups.of(j))
                    .next()
                    .zip(bands.as_ref())
                    .map_or(0, |(first, bands)| bands[first])
            };
            let bands = if settings.groups.is_none() {
                bands.unwrap_or_else(|| vec![0; a.cols()])
            } else {
                (0..a.cols()).map(band).collect()
            };
            let sharing = (signals > 1 || settings.groups.is_some())
                .then(|| Sharing::new(&groups, signals))
                .flatten();
            let noise = settings
                .noise_std
                .map(|std| (std / units.measurement).powi(2));
            let task = Task {
                a,
                y,
                units,
                bands: &bands.repeat(signals),
                sharing: sharing.as_ref(),
                given: known.map(|prior| {
                    Given::new(
                        &|size| prior.magnitude_sf(size * units.signal()),
                        T::IS_COMPLEX,
                    )
                }),
                nonnegative: settings.nonnegative && settings.basis.is_none(),
                expects_noise: is_regression,
                is_rough: false,
                wants_errors: is_regression,
                max_iter: settings.max_iter.unwrap_or(inference::MOST_ROUNDS),
                noise: bayes::Noise::new(noise, n as f64 / m as f64, T::PRECISION),
                monitor: &Stages::new(settings.monitor),
            };
            let found = match signal {
                Some(signal) if signal.has_gaps(&task)? => signal.solve(&task),
                _ => inference::solve(&task),
            };
            match found.and_then(|outcome| task.report(outcome, known)) {
                Err(Error::Cancelled) => nothing(Status::Cancelled),
                found => found?,
            }
        }
    };
    recovery.noise_std = settings.noise_std.or(recovery.noise_std);
    let exact = settings.noise_std == Some(0.0);
    if exact
        && recovery.status == Status::Stalled
        && recovery.residual_norm > 1e-2 * norm(y)
        && is_least_squares(whole, y, &recovery.x)?
    {
        recovery.status = Status::Infeasible;
    }
    Ok(recovery)
}

/// Whether no other signal fits much better, since `A` hardly sees the residual.
fn is_least_squares<T: Scalar>(a: &dyn Operator<T>, y: &[T], x: &[T]) -> Result<bool> {
    let residual = Vec::from_iter(y.iter().zip(&*a.image(x)?).map(|(&y, &fit)| y - fit));
    let gain = norm(&a.adjoint_image(y)?) / norm(y);
    Ok(
        norm(&a.adjoint_image(&residual)?)
            <= T::PRECISION.sqrt().max(1e-6) * gain * norm(&residual),
    )
}
