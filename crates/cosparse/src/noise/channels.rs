//! Which channels share a noise model, and what is left to learn of each.

use std::sync::Arc;

use super::evidence::{Evidence, Taps};
use super::floor::Bands;
use super::{Correlated, KINDS, Likelihood, Noise, root_mean_square, white};
use crate::array::{Group, Layout, Meaning, Mixing, Planes, rank, size};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::Mat;
use crate::linalg::factor::hermitian_eigen;
use crate::runtime::check;
use crate::{Monitor, Result};

/// Colours whose noise levels differ by more than this factor are restored one by one, or the
/// noisiest would spoil the rest. So are those whose photons' gains differ by the second.
const UNEVEN_COLOURS: (f64, f64) = (3.0, 1.6);
/// A fourth channel whose noise is within this factor of the colours' is data, not opacity.
const NOISY_ALPHA: f64 = 2.0;
/// A given level this near the measured one is shared among the planes as that is.
const CONFIRMED: f64 = 0.15;
/// A source with this share of another's noise has none: the planes are copies of one.
const NOISELESS: f64 = 1e-3;
/// Channels share their noise if two are correlated by this much, and by so many standard errors.
const SHARED: (f64, f64) = (0.3, 8.0);

/// What the caller knows of the noise.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub noise: Option<&'a Noise>,
    /// The deviation of white noise.
    pub std: Option<f64>,
    /// The blur that the signal has gone through. No blurred signal looks like an outlier, so they
    /// are then looked for too.
    pub kernel: Option<Taps<'a>>,
}

/// The groups of channels that are restored together, each with its noise. Any alpha is last.
pub fn describe<'a>(
    layout: &'a Layout,
    planes: &dyn Planes,
    request: &Request,
    monitor: &dyn Monitor,
) -> Result<Vec<(Group<'a>, Likelihood)>> {
    ensure_nonnegative("noise_std", request.std.unwrap_or(0.0))?;
    ensure!(
        request.noise.is_none() || request.std.is_none(),
        "give noise or noise_std, not both"
    );
    let learner = Learner {
        planes,
        request,
        monitor,
    };
    let white = request.std.map(|std| Noise::from(Likelihood::white(std)));
    let given = request
        .noise
        .or(white.as_ref())
        .map_or(&[][..], Noise::channels);
    let (data, unknown) = (layout.data_channels(), Likelihood::default());
    let (joint, first) = (
        layout.group(data.clone()),
        given.first().unwrap_or(&unknown),
    );
    let alone = |channel: usize| layout.group(channel..channel + 1);
    let each = |model: &dyn Fn(usize) -> Likelihood| -> Result<Vec<_>> {
        data.clone()
            .map(|channel| {
                Ok((
                    alone(channel),
                    learner.complete(alone(channel), &model(channel))?,
                ))
            })
            .collect()
    };
    let has_alphas = layout.has_alpha && given.len() > 1 && given.len() != data.len();
    let models = given.len() - usize::from(has_alphas);
    ensure!(
        models <= 1 || models == data.len(),
        "the noise has a model for each of {} channels, but the data has {}",
        given.len(),
        data.len()
    );
    let is_mixed = first
        .spectrum()
        .is_some_and(|spectrum| spectrum.mixing().is_some());
    let mut groups = if models > 1 {
        each(&|channel| given[channel].clone())?
    } else if let Some(found) = learner.jointly(layout, joint, first, is_mixed)? {
        vec![(joint, found)]
    } else {
        each(&|_| first.clone())?
    };
    if layout.has_alpha {
        let (alpha, level) = (alone(data.end), |group| {
            learner
                .evidence(group, &unknown)
                .map(|found| root_mean_square(found.levels.into_iter()))
        });
        let is_data = has_alphas
            || (layout.guesses_alpha
                && !is_mixed
                && (level(alpha)? / level(joint)?).ln().abs() <= NOISY_ALPHA.ln());
        let model = given.last().unwrap_or(&unknown);
        groups.push((
            alpha,
            if is_data {
                learner.complete(alpha, model)?
            } else {
                Likelihood::white(0.0)
            },
        ));
    }
    Ok(groups)
}

struct Learner<'a> {
    planes: &'a dyn Planes,
    request: &'a Request<'a>,
    monitor: &'a dyn Monitor,
}

impl Learner<'_> {
    fn evidence(&self, group: Group, given: &Likelihood) -> Result<Evidence<'_>> {
        check(self.monitor)?;
        let has_outliers =
            given.has("outliers") || (self.request.kernel.is_some() && !is_restricted(given));
        Ok(Evidence::new(
            &group.select(self.planes),
            group.meaning(),
            has_outliers,
            self.request.kernel,
        ))
    }

    /// The noise of several channels, unless they are better restored one by one.
    fn jointly(
        &self,
        layout: &Layout,
        group: Group,
        given: &Likelihood,
        is_mixed: bool,
    ) -> Result<Option<Likelihood>> {
        if group.channels().len() == 1 || (group.meaning() == Meaning::Complex) {
            return Ok(None);
        }
        if is_mixed {
            return self.complete(group, given).map(Some);
        }
        let may_learn = !is_restricted(given) || given.unknown.contains(&"correlated");
        if !(layout.is_colour || (layout.may_share_noise && may_learn)) {
            return Ok(None);
        }
        let mut evidence = self.evidence(group, given)?;
        let identity = Mixing::identity(group.count);
        let own = evidence.levels_of(&identity);
        if !layout.is_colour {
            let Some(mixing) = principal_axes(&evidence, &own) else {
                return Ok(None);
            };
            evidence.share(mixing);
            return Ok(Some(learned(&evidence, given)));
        }
        let found = self.completed(&evidence, given)?;
        let is_confirmed = self
            .request
            .std
            .is_some_and(|std| is_near(root_mean_square(own.iter().copied()), std));
        if (found.terms.len() > given.terms.len() || is_confirmed)
            && !found.has("poisson_gaussian")
            && found.spectrum().is_none_or(Correlated::is_white)
            && evidence.are_uneven(&own, UNEVEN_COLOURS.0)
        {
            // A level that was given goes to each colour as the measured one does.
            let shared = |std| shared_out(std, &own, identity);
            return Ok(self.request.std.map(shared));
        }
        if found.has("poisson_gaussian")
            && !given.terms().any(|term| term.name() == "poisson_gaussian")
        {
            let brightest = found.measured.last().map_or(found.brightness, |bin| bin.0);
            let level = |channel: usize| {
                Ok(self
                    .complete(layout.group(channel..channel + 1), given)?
                    .level(brightest)
                    .powi(2))
            };
            let variances: Vec<f64> = group.channels().map(level).collect::<Result<_>>()?;
            return Ok((!evidence.are_uneven(&variances, UNEVEN_COLOURS.1)).then_some(found));
        }
        Ok(Some(found))
    }

    /// A given model, with what it leaves open learned from a group.
    fn complete(&self, group: Group, given: &Likelihood) -> Result<Likelihood> {
        if group.count == 1
            && given.unknown.is_empty()
            && is_restricted(given)
            && given.terms().all(|term| term.name() == "white")
        {
            return Ok(given.clone());
        }
        self.completed(&self.evidence(group, given)?, given)
    }

    fn completed(&self, evidence: &Evidence, given: &Likelihood) -> Result<Likelihood> {
        given.ensure_suits(evidence.meaning == Meaning::Complex)?;
        if let Some(spectrum) = given.spectrum() {
            let (axes, sources) = (
                rank(self.planes.shape()),
                spectrum.mixing().map_or(evidence.count(), Mixing::count),
            );
            ensure!(
                spectrum.is_white() || spectrum.rank() == axes,
                "the noise's spectrum has {} axes, but the data has {axes}",
                spectrum.rank()
            );
            ensure!(
                sources == evidence.count(),
                "the noise mixes {sources} sources, but the data has {}",
                evidence.count()
            );
        }
        Ok(match self.request.std.filter(|_| evidence.count() > 1) {
            Some(std) if is_trusted(std, evidence) => {
                shared_out(std, &evidence.levels, evidence.mixing.clone())
            }
            _ => learned(evidence, given),
        })
    }
}

/// Whether a model says how large the noise is, or by which kinds of term that is to be learned.
pub(super) fn is_restricted(given: &Likelihood) -> bool {
    let names = given.terms().map(|term| term.name());
    names
        .chain(given.unknown.iter().copied())
        .any(super::sets_level)
}

fn learned(evidence: &Evidence, given: &Likelihood) -> Likelihood {
    let mut noise = given.clone();
    (noise.unknown, noise.brightness) = (Vec::new(), evidence.brightness);
    let needs_level = !is_restricted(&noise);
    for kind in KINDS {
        let is_given = given.terms().any(|term| term.name() == kind.name);
        // Every other kind is weighed against white noise.
        let is_wanted =
            given.has(kind.name) || !is_restricted(given) || (needs_level && kind.name == "white");
        if is_wanted && !is_given {
            (kind.learn)(evidence, &mut noise);
        }
    }
    noise
}

fn is_near(measured: f64, given: f64) -> bool {
    (measured - given).abs() < CONFIRMED * given
}

/// Whether the measured levels can say how a given one is shared among the sources. They read too
/// high on texture, and too low on correlated noise.
fn is_trusted(std: f64, evidence: &Evidence) -> bool {
    let (least, most) = (evidence.levels.iter())
        .fold((f64::INFINITY, 0.0), |(least, most), &own| {
            (own.min(least), own.max(most))
        });
    let total =
        root_mean_square(evidence.levels.iter().copied()) * evidence.meaning.noise_divisor();
    least < NOISELESS * most || (is_near(total, std) && most > super::spectrum::ALIKE * least)
}

/// White noise of a given deviation, shared among the sources as these levels are.
fn shared_out(std: f64, levels: &[f64], mixing: Mixing) -> Likelihood {
    let total = root_mean_square(levels.iter().copied());
    let powers = levels.iter().map(|level| (level / total).powi(2)).collect();
    let mut noise = Likelihood::white(std);
    noise.insert(Arc::new(Correlated::of(powers, [1; 3], Some(mixing))));
    noise
}

/// The independent sources of the noise, if it is correlated between planes of these levels.
fn principal_axes(evidence: &Evidence, levels: &[f64]) -> Option<Mixing> {
    let (patches, n) = (&evidence.patches, levels.len());
    levels.iter().all(|&level| level > 0.0).then_some(())?;
    let (high, len) = (Bands::new(patches.side).high, size(patches.side));
    let flattest = white::floor(patches, &patches.coefficients[0]).flattest;
    let places: Vec<usize> = flattest
        .iter()
        .flat_map(|patch| high.iter().map(move |k| patch.index * len + k))
        .collect();
    let product = |i: usize, j: usize| {
        let (a, b) = (&patches.coefficients[i], &patches.coefficients[j]);
        places
            .iter()
            .map(|&at| f64::from(a[at]) * f64::from(b[at]))
            .sum::<f64>()
    };
    let norms: Vec<f64> = (0..n).map(|i| product(i, i).sqrt()).collect();
    let correlation = Mat::from_fn(n, n, |i, j| product(i, j) / (norms[i] * norms[j]));
    let least = SHARED.0.max(SHARED.1 / (places.len() as f64).sqrt());
    (0..n)
        .any(|i| (0..i).any(|j| correlation[(i, j)].abs() > least))
        .then_some(())?;
    let (values, vectors) = hermitian_eigen(correlation.as_ref())?;
    // Channels whose noises are copies of one have nothing to average.
    (values[n - 2] > NOISELESS).then_some(())?;
    let total = root_mean_square(levels.iter().copied());
    Mixing::new(
        (0..n * n)
            .map(|at| levels[at / n] / total * vectors[(at / n, n - 1 - at % n)])
            .collect(),
    )
}
