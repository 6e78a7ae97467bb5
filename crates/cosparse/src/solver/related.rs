//! Fills the gaps of one channel from the others that were recorded meanwhile.
//!
//! The channel is regressed on a few neighbouring samples of each, and [Janssen's method](janssen)
//! fills in what that leaves. Withheld samples say how far to prefer the result to the channel's own.

use std::ops::Range;

use super::janssen;
use crate::array::{runs, widened};
use crate::linalg::factor::{cholesky, lower_gram, solve_lower_adjoint};
use crate::linalg::{Mat, MatMut};
use crate::runtime::Stage;
use crate::{Monitor, Result};

/// The samples on each side that count, which allows for a small delay or another filter.
const LAGS: usize = 2;
/// A channel helps if it lacks at most this share of the holes.
const SHARED_HOLES: f64 = 0.1;
/// The rows of the regression: at least so many for each unknown, and at most so many in all.
const ROWS: (usize, usize) = (8, 1 << 14);
/// Channels that are sums of others, as an electrocardiogram's are, need a ridge.
const RIDGE: f64 = 1e-7;
/// Channels that leave more than this share of the variance are not worth a trial.
const UNEXPLAINED: f64 = 0.7;
/// Withheld samples lie at least this far from the gap that they imitate.
const APART: usize = 64;

/// The signal with its NaN replaced, if the `others` are of use. All are of about unit size.
pub fn fill(
    signal: &[f64],
    others: Vec<Vec<f64>>,
    wanted: &Range<usize>,
    monitor: &dyn Monitor,
) -> Result<Option<Vec<f64>>> {
    let (len, gaps) = (
        signal.len(),
        runs(0..signal.len(), |at| signal[at].is_nan()),
    );
    let holes = || gaps.iter().cloned().flatten();
    let quiet = &Stage::new(monitor, 0..0, 1);
    let mut helpers = others;
    helpers.retain(|other| {
        holes().filter(|&at| other[at].is_nan()).count() as f64
            <= SHARED_HOLES * holes().count() as f64
    });
    if helpers.is_empty() {
        return Ok(None);
    }
    let (mut is_near, mut marked) = (vec![false; len], 0);
    for near in gaps.iter().map(|gap| widened(gap, janssen::REACH, len)) {
        is_near[near.start.max(marked)..near.end].fill(true);
        marked = near.end;
    }
    let is_row = |&at: &usize| {
        is_near[at] && !signal[at].is_nan() && helpers.iter().all(|other| !other[at].is_nan())
    };
    let rows = Vec::from_iter((0..len).filter(is_row));
    for helper in &mut helpers {
        janssen::fill(helper, &(0..0), quiet)?;
    }
    let Some(explained) = regressed(signal, &helpers, &rows) else {
        return Ok(None);
    };
    // From the channel alone, and with the others.
    let both = |signal: &[f64], monitor: &dyn Monitor| -> Result<[Vec<f64>; 2]> {
        let mut own = signal.to_vec();
        let mut rest = Vec::from_iter(
            signal
                .iter()
                .zip(&explained)
                .map(|(value, part)| value - part),
        );
        janssen::fill(&mut own, wanted, quiet)?;
        janssen::fill(&mut rest, wanted, monitor)?;
        (rest.iter_mut().zip(&explained)).for_each(|(rest, part)| *rest += part);
        Ok([own, rest])
    };
    let mut fewer = signal.to_vec();
    for gap in &gaps {
        let shift = gap.len() + APART;
        let start = if gap.end + shift <= len {
            Some(gap.start + shift)
        } else {
            gap.start.checked_sub(shift)
        };
        start
            .into_iter()
            .for_each(|start| fewer[start..][..gap.len()].fill(f64::NAN));
    }
    let [own, helped] = both(&fewer, quiet)?;
    let (mut along, mut apart) = (0.0, 0.0);
    for at in wanted
        .clone()
        .filter(|&at| fewer[at].is_nan() && !signal[at].is_nan())
    {
        along += (signal[at] - own[at]) * (helped[at] - own[at]);
        apart += (helped[at] - own[at]).powi(2);
    }
    let share = if apart > 0.0 {
        f64::clamp(along / apart, 0.0, 1.0)
    } else {
        1.0
    };
    let [mut own, helped] = both(signal, monitor)?;
    holes().for_each(|at| own[at] += share * (helped[at] - own[at]));
    Ok(Some(own))
}

/// The least-squares prediction of the whole signal from the helpers, fitted on some rows.
fn regressed(signal: &[f64], helpers: &[Vec<f64>], rows: &[usize]) -> Option<Vec<f64>> {
    let terms = |lags: usize| helpers.len() * (2 * lags + 1);
    let lags = (0..=LAGS)
        .rev()
        .find(|&lags| ROWS.0 * (1 + terms(lags)) <= rows.len())?;
    let (count, last) = (1 + terms(lags), signal.len() - 1);
    let term = |term: usize, at: usize| match term {
        0 => 1.0,
        _ => {
            helpers[(term - 1) % helpers.len()][(at + (term - 1) / helpers.len())
                .saturating_sub(lags)
                .min(last)]
        }
    };
    let rows = Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(ROWS.1)));
    // With the signal as one more term, the factor's last row holds the solution and the misfit.
    let entry = |i: usize, j: usize| {
        if i < count {
            term(i, rows[j])
        } else {
            signal[rows[j]]
        }
    };
    let mut factor = lower_gram(Mat::from_fn(count + 1, rows.len(), entry).as_ref());
    (0..=count).for_each(|i| factor[(i, i)] += RIDGE * factor[(i, i)].max(RIDGE));
    cholesky(factor.as_mut()).then_some(())?;
    let variation: f64 = (1..=count).map(|j| factor[(count, j)].powi(2)).sum();
    (factor[(count, count)].powi(2) < UNEXPLAINED * variation).then_some(())?;
    let mut weights = Vec::from_iter((0..count).map(|j| factor[(count, j)]));
    solve_lower_adjoint(
        factor.submatrix(0, 0, count, count),
        MatMut::from_column_major_slice_mut(&mut weights, count, 1),
    );
    let predicted = |at: usize| {
        weights
            .iter()
            .enumerate()
            .map(|(i, weight)| weight * term(i, at))
            .sum()
    };
    Some((0..signal.len()).map(predicted).collect())
}
