//! How compressible a signal is: its decay, the priors that fit it, and the measurements it needs.

use std::cell::Cell;

use super::curve_fit::{Curve, Fit};
use super::order::log_spaced_ranks;
use super::ranking::Ranking;
use super::ransac::default_terms;
use super::{Decay, Family, Forecast, Prior, Threshold};
use crate::error::{Error, Result, ensure};
use crate::linalg::vector::{ensure_finite, parts};
use crate::operator::check_basis;
use crate::runtime::{Monitor, Unwatched, check};
use crate::{Operator, Scalar, c64};

/// Coefficients between chances to cancel.
const CHUNK: usize = 1 << 18;

/// The analysis of one signal.
///
/// ```
/// use cosparse::prior::{Compressibility, Family, Prior};
///
/// let x = Prior::new(Family::GeneralizedPareto, 0.7, 1.0)?.sample(20_000, 0)?;
/// let analysis = Compressibility::of(&x)?;
/// assert!((analysis.decay().p - 0.7).abs() < 0.07 && analysis.p_holds());
/// assert!(analysis.measurements_for(0.05)? < 2000);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compressibility {
    nonzeros: usize,
    decay: Decay,
    decay_terms: usize,
    fits: Vec<Fit>,
    signed: bool,
    curve: Vec<(usize, f64)>,
    forecast: Forecast,
}

impl Compressibility {
    /// Analyses a signal's coefficients.
    pub fn of<T: Scalar>(coefficients: &[T]) -> Result<Self> {
        Self::of_signal_while(coefficients, None, &Unwatched)
    }

    /// Analyses `basis · signal`, where `basisᴴ basis = I`.
    pub fn in_basis<T: Scalar>(signal: &[T], basis: &dyn Operator<T>) -> Result<Self> {
        Self::of_signal_while(signal, Some(basis), &Unwatched)
    }

    /// Either of those, which is cancelled if the monitor says so.
    pub fn of_signal_while<T: Scalar>(
        signal: &[T],
        basis: Option<&dyn Operator<T>>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let Some(basis) = basis else {
            ensure_finite("x", signal, &[signal.len()])?;
            return Self::of_finite(signal, signal.len(), [0.0; 2], monitor);
        };
        let (size, expected) = (signal.len(), basis.cols());
        ensure!(
            size == expected,
            "x has {size} entries, but the basis takes {expected}"
        );
        ensure_finite("x", signal, basis.input_shape())?;
        check_basis(basis)?;
        let mut coefficients = vec![T::zero(); basis.rows()];
        basis.apply(signal, &mut coefficients)?;
        ensure_finite("x in that basis", &coefficients, basis.output_shape())?;
        // What should be zero comes out as rounding error, which no family should be made to fit.
        // In single precision, a share of the largest coefficient would take real ones with it.
        let peak = parts(signal)
            .iter()
            .fold(0.0, |peak, x| x.real_f64().abs().max(peak));
        let zeros = [8.0 * T::PRECISION * peak, 8.0 * f64::EPSILON];
        Self::of_finite(&coefficients, size, zeros, monitor)
    }

    /// Magnitudes count as zero below `floor`, and below this `share` of the largest.
    fn of_finite<T: Scalar>(
        coefficients: &[T],
        size: usize,
        [floor, share]: [f64; 2],
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let count = coefficients.len();
        ensure!(count > 0, "x is empty");
        let magnitude = |x: &T| match x.cast::<c64>() {
            x if !T::IS_COMPLEX => x.re.abs(),
            x if x.norm_sqr().is_normal() => x.norm_sqr().sqrt(),
            x => x.norm(),
        };
        let going = Cell::new(true);
        let chunks = coefficients.chunks(CHUNK).take_while(|_| {
            going.set(going.get() && check(monitor).is_ok());
            going.get()
        });
        let magnitudes = chunks.flatten().map(magnitude);
        ensure!(
            !T::IS_COMPLEX || magnitudes.clone().all(f64::is_finite),
            "a magnitude overflows double precision"
        );
        let floor = floor.max(f64::MIN_POSITIVE);
        let mut ranking = Ranking::new(magnitudes.filter(|&magnitude| magnitude >= floor));
        if !going.get() {
            return Err(Error::Cancelled);
        }
        let largest = ranking.runs().next().map_or(0.0, |(largest, _)| largest);
        ranking.truncate(share * largest);
        let nonzeros = ranking.len();
        let signed = T::IS_COMPLEX || coefficients.iter().any(|x| x.real_f64() < 0.0);

        let decay_terms = default_terms(count).min(nonzeros);
        let decay = match nonzeros {
            0 | 1 => Decay {
                p: 0.0,
                radius: largest,
            },
            _ => Decay::fit_ranked(&ranking, decay_terms, Threshold::default(), 0),
        };
        let ranks = log_spaced_ranks(nonzeros, 400)
            .into_iter()
            .filter(|_| nonzeros > 0);
        Ok(Self {
            nonzeros,
            decay,
            decay_terms,
            fits: rank_families(&ranking),
            signed,
            curve: ranks.map(|rank| (rank, ranking.at(rank))).collect(),
            forecast: Forecast::new(&ranking, count, size, T::IS_COMPLEX),
        })
    }

    /// The number of entries in the signal.
    pub fn size(&self) -> usize {
        self.forecast.size
    }

    /// The number of coefficients that are not zero. The priors describe these.
    pub fn nonzeros(&self) -> usize {
        self.nonzeros
    }

    /// The power law of the largest tenth of the coefficients. With at most one non-zero, `p` is 0.
    pub fn decay(&self) -> Decay {
        self.decay
    }

    /// How many of the largest coefficients [`Compressibility::decay`] was fitted to.
    pub fn decay_terms(&self) -> usize {
        self.decay_terms
    }

    /// The two-parameter families, each fitted to the sorted magnitudes, best first.
    ///
    /// Empty if there are under four non-zeros, or their magnitudes are all alike.
    pub fn fits(&self) -> &[Fit] {
        &self.fits
    }

    /// The prior that describes the coefficients best, if there are any [`fits`](Self::fits).
    ///
    /// Magnitudes alone barely tell some families apart. So among those within twice the least
    /// misfit, one that is signed or positive as the data are comes first.
    pub fn prior(&self) -> Option<Prior> {
        let best = self.fits.first()?;
        let mut close = self
            .fits
            .iter()
            .filter(|fit| fit.misfit <= 2.0 * best.misfit);
        Some(
            close
                .find(|fit| fit.prior.family().is_signed() == self.signed)
                .unwrap_or(best)
                .prior,
        )
    }

    /// Whether a longer signal of the same kind would have the same `p`, and not a larger one.
    ///
    /// That takes a prior with a power-law tail that the data reach: from about `q = ln N` on, such
    /// a family only imitates a light tail.
    pub fn p_holds(&self) -> bool {
        let reach = (self.nonzeros as f64).ln();
        self.prior()
            .is_some_and(|prior| prior.family().has_power_tail() && prior.q() < reach)
    }

    /// Up to 400 points of the sorted non-zero magnitudes, as a rank from 1 and its magnitude.
    pub fn curve(&self) -> &[(usize, f64)] {
        &self.curve
    }

    /// The error of basis pursuit against the number of measurements.
    pub fn forecast(&self) -> &Forecast {
        &self.forecast
    }

    /// Short for [`Forecast::measurements_for`].
    pub fn measurements_for(&self, relative_error: f64) -> Result<usize> {
        self.forecast.measurements_for(relative_error)
    }
}

/// Fits each family down to the ninth decile, since the small values tell families apart.
fn rank_families(ranking: &Ranking) -> Vec<Fit> {
    let n = ranking.len();
    if n < 4 {
        return Vec::new();
    }
    // Inverse variances: 1/rank from sampling, and a tenth squared for what no family explains.
    let weight = |rank: f64| 1.0 / (1.0 / rank + 0.01);
    let Ok(curve) = Curve::new(ranking, &log_spaced_ranks(n - n.div_ceil(10), 64), weight) else {
        return Vec::new();
    };
    // A family whose best scale is beyond double precision drops out.
    let fit = |&family| curve.fit(family).ok();
    let mut fits: Vec<Fit> = Family::TWO_PARAMETER.iter().filter_map(fit).collect();
    fits.sort_by(|a, b| a.misfit.total_cmp(&b.misfit));
    fits
}
