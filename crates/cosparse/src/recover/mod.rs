//! The main entry point: recovery with a prior and a noise level learned from the measurements.

mod factored;
mod modelled;
mod regress;
mod reweighting;
mod spread;
mod task;
mod validated;

pub use regress::{Regression, Uncertainty, regress};

use self::modelled::with_model;
use self::task::Task;
use self::validated::Signal;
use crate::decode::check_measurements;
use crate::decode::compressible::lomax_map;
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::norm;
use crate::model::Model;
use crate::model::cascade::Cascade;
use crate::noise::Noise;
use crate::operator::{Adjoint, Product, check_basis};
use crate::prior::{MultivariateLomax, Prior};
use crate::runtime::{Stages, Unwatched};
use crate::solver::bayes::{self, Given, is_small};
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
    check_measurements(a, y)?;
    a.check()?;
    ensure_nonnegative("noise_std", settings.noise_std.unwrap_or(0.0))?;
    let monitor = &Stages::new(settings.monitor);
    reweighting::recover(
        a,
        y,
        &Settings {
            monitor,
            ..*settings
        },
    )
}

/// Solves under white noise, whatever the settings' model.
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
            let mut signal = vec![T::zero(); a.cols()];
            basis.adjoint(&recovery.x, &mut signal)?;
            recovery.x = signal;
            if stages.cancelled() {
                recovery.std = None;
            } else if let Some(std) = &recovery.std {
                let noise_std = recovery.noise_std.unwrap_or(0.0);
                recovery.std = Some(spread::of_signal(a, basis, std, noise_std, &stages)?);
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
    let known = match settings.prior {
        Belief::Learned => None,
        Belief::Distribution(prior) => Some(prior),
        Belief::Image => return with_model(a, y, &Model::Cascade(Cascade::shipped()), settings),
        Belief::Model(model) => return with_model(a, y, model, settings),
        Belief::Lomax(prior) => {
            let learning = Settings {
                prior: Belief::Learned,
                ..*settings
            };
            let noise_std = match settings.noise_std {
                None => recover_coefficients(a, signal, y, &learning)?.noise_std,
                given => given,
            };
            return lomax_map(a, y, prior, noise_std.unwrap_or(0.0), settings.monitor);
        }
    };
    let (m, n) = (a.rows(), a.cols());
    let nothing = |status| {
        let run = Run {
            status,
            iterations: 0,
        };
        let mut recovery = Recovery::new(vec![T::zero(); n], "zero", run, 0.0, norm(y));
        recovery.noise_std = settings.noise_std.or(Some(norm(y) / (m as f64).sqrt()));
        recovery.std = Some(vec![T::Real::of(0.0); n]);
        recovery.prior = known;
        recovery
    };
    let mut recovery = match Units::of(a, y)? {
        None => nothing(Status::Converged),
        Some(units) => {
            let bands = settings
                .basis
                .filter(|_| known.is_none())
                .and_then(Operator::bands);
            let noise = settings
                .noise_std
                .map(|std| (std / units.measurement).powi(2));
            let task = Task {
                a,
                y,
                units,
                bands: &bands.unwrap_or_else(|| vec![0; n]),
                given: known.map(|prior| {
                    Given::new(
                        &|size| prior.magnitude_sf(size * units.signal()),
                        T::IS_COMPLEX,
                    )
                }),
                noise: bayes::Noise::new(noise, n as f64 / m as f64, T::PRECISION),
                monitor: &Stages::new(settings.monitor),
            };
            let gaps = signal.map_or(Ok(false), |signal| signal.has_gaps(&task))?;
            let found = match is_small(a) && !gaps {
                true => factored::solve(&task).and_then(|outcome| task.report(outcome, known)),
                false => validated::solve(&task, signal.filter(|_| gaps))
                    .and_then(|outcome| task.report(outcome, known)),
            };
            match found {
                Err(Error::Cancelled) => nothing(Status::Cancelled),
                found => found?,
            }
        }
    };
    recovery.noise_std = settings.noise_std.or(recovery.noise_std);
    let exact = settings.noise_std == Some(0.0);
    if exact && recovery.converged() && recovery.residual_norm > 1e-2 * norm(y) {
        recovery.status = Status::Infeasible;
    }
    Ok(recovery)
}
