//! Fills the gaps of a signal with what its own prediction-error filters expect there.
//!
//! Janssen, Veldhuis and Vries, "Adaptive interpolation of discrete-time signals that can be modeled
//! as autoregressive processes", 1986, with a fit around each gap (Mokrý and Rajmic, 2024). A short
//! filter follows a changing sound and a long one resolves its partials, so the last round takes the
//! product of several filters' densities.

use std::f64::consts::PI;
use std::ops::Range;

use crate::array::{runs, widened};
use crate::linalg::factor::{cholesky, solve_lower, solve_lower_adjoint};
use crate::linalg::vector::dot;
use crate::linalg::{Mat, MatMut, toeplitz};
use crate::model::Predictor;
use crate::runtime::{Stage, check, try_map};
use crate::{Monitor, Result};

/// The orders of each round's filters. The first sees known samples only, and the later ones those
/// that are filled in too, which lets the order grow where holes are close together.
const ROUNDS: [&[usize]; 4] = [&[256], &[64], &[256], &[16, 64, 256, 1024, 2048]];
/// A filter is fitted on this many times its order, on each side.
const CONTEXT: usize = 4;
/// A longer gap gets a straight line: no filter reaches its middle.
pub const LONGEST: usize = 8192;
/// How far around a gap the signal is read.
pub const REACH: usize = CONTEXT * 2048;
/// What fills a longer gap than this is too far from the truth to fit a filter on.
const TRUSTED: usize = 256;
/// Gaps within this span share their filters, and holes this near them are solved for with them.
const CLUSTER: (usize, usize) = (512, 256);
/// The most unknowns in a dense system.
const DENSE: usize = 2048;
/// A longer gap that is this near an end of the signal is predicted from its other side alone.
const STUB: usize = 64;

/// Gaps that are filled together.
struct Cluster {
    span: Range<usize>,
    longest: usize,
}

/// Replaces NaN in a signal that has some known sample. Only the `wanted` range gets the last round.
pub fn fill(signal: &mut [f64], wanted: &Range<usize>, monitor: &dyn Monitor) -> Result<()> {
    let is_hole = Vec::from_iter(signal.iter().map(|value| value.is_nan()));
    let (mut clusters, mut is_untrusted) = (Vec::<Cluster>::new(), vec![false; signal.len()]);
    for gap in runs(0..signal.len(), |at| is_hole[at]) {
        bridge(signal, &gap);
        is_untrusted[gap.clone()].fill(gap.len() > TRUSTED);
        match clusters.last_mut() {
            Some(last) if gap.end - last.span.start <= CLUSTER.0 => {
                (last.span.end, last.longest) = (gap.end, last.longest.max(gap.len()));
            }
            _ if gap.len() <= LONGEST => clusters.push(Cluster {
                longest: gap.len(),
                span: gap,
            }),
            _ => {}
        }
    }
    for (round, orders) in ROUNDS.iter().enumerate() {
        let is_last = round + 1 == ROUNDS.len();
        // A filter that is short beside the gap would draw the middle toward the baseline.
        let reaches = |order: usize, cluster: &Cluster| order >= 2 * cluster.longest;
        let chosen = Vec::from_iter(clusters.iter().filter(|cluster| match is_last {
            true => cluster.span.start < wanted.end && wanted.start < cluster.span.end,
            false => round == 0 || reaches(orders[0], cluster),
        }));
        let highest = orders[orders.len() - 1];
        let problem = Problem {
            signal,
            is_hole: &is_hole,
            is_unfit: if round == 0 { &is_hole } else { &is_untrusted },
        };
        let stage = Stage::new(monitor, 0..usize::from(is_last) << 20, 1 << 20);
        let cost = chosen.len() * CONTEXT * highest * highest;
        let steps = try_map(cost, chosen.iter(), &stage, |cluster, monitor| {
            check(monitor)?;
            let orders = orders
                .iter()
                .copied()
                .filter(|&order| order == highest || reaches(order, cluster));
            Ok(problem.steps(&cluster.span, &Vec::from_iter(orders)))
        })?;
        steps
            .into_iter()
            .flatten()
            .for_each(|(at, step)| signal[at] += step);
    }
    Ok(())
}

/// Draws a line across a gap; a level one at an end of the signal.
fn bridge(signal: &mut [f64], gap: &Range<usize>) {
    let (before, after) = (
        signal[..gap.start].last().copied(),
        signal.get(gap.end).copied(),
    );
    let [before, after] = [before.or(after), after.or(before)].map(|end| end.unwrap_or(0.0));
    for (steps, value) in (1..).zip(&mut signal[gap.clone()]) {
        *value = before + (after - before) * f64::from(steps) / (gap.len() + 1) as f64;
    }
}

struct Problem<'a> {
    signal: &'a [f64],
    is_hole: &'a [bool],
    /// The samples that no filter is fitted on.
    is_unfit: &'a [bool],
}

impl Problem<'_> {
    /// How far each hole of a span should move, under filters of these rising orders.
    fn steps(&self, span: &Range<usize>, orders: &[usize]) -> Vec<(usize, f64)> {
        let (len, mut highest) = (self.signal.len(), orders[orders.len() - 1]);
        // A gap that is near is taken whole: half of it would be tied to the other half's first guess.
        let near = widened(span, CLUSTER.1, len);
        let before = self.is_hole[..=near.start]
            .iter()
            .rev()
            .take_while(|&&hole| hole)
            .take(LONGEST)
            .count();
        let after = self.is_hole[near.end - 1..]
            .iter()
            .take_while(|&&hole| hole)
            .take(LONGEST)
            .count();
        let holes = (near.start + 1 - before.max(1)..near.end - 1 + after.max(1))
            .filter(|&at| self.is_hole[at]);
        let mut places = Vec::from_iter(holes.map(|at| at as isize));
        let (first, last) = (places[0], places[places.len() - 1]);
        let rooms = [first as usize, len - 1 - last as usize];
        let is_run =
            places.len() as isize == last + 1 - first && rooms.iter().all(|&room| room >= highest);
        let is_dense = !is_run && places.len() <= DENSE;
        if !is_run && !is_dense {
            // Too many for a factorisation. One run that holds them all has a Toeplitz matrix.
            highest = rooms
                .into_iter()
                .filter(|&room| room >= STUB)
                .fold(highest, usize::min);
            places = (first..=last).collect();
            if rooms.iter().any(|&room| room < STUB) {
                if rooms[0] < rooms[1] {
                    places.reverse();
                }
                return self.extrapolated(span, &places, highest);
            }
        }
        let count = places.len();
        let (mut row, mut side) = (
            vec![0.0; (places[count - 1] + 1 - places[0]) as usize],
            vec![0.0; count],
        );
        let mut matrix = Mat::zeros(count * usize::from(is_dense), count * usize::from(is_dense));
        for &order in orders {
            let (predictor, baseline) = self.fit(span, order.min(highest), CONTEXT * order);
            let (order, precision) = (predictor.order(), predictor.precision());
            let deviation = |at: isize| {
                self.signal
                    .get(at as usize)
                    .map_or(0.0, |value| value - baseline(at as f64))
            };
            let start = places[0] - order as isize;
            let near = Vec::from_iter((start..=places[count - 1] + order as isize).map(deviation));
            (row.iter_mut().zip(&precision[order..])).for_each(|(sum, entry)| *sum += entry);
            for (side, place) in side.iter_mut().zip(&places) {
                *side -= dot(
                    &precision,
                    &near[(place - places[0]) as usize..][..precision.len()],
                );
            }
            for (end, inward) in [(0, 1), (len as isize - 1, -1)]
                .into_iter()
                .filter(|_| is_dense)
            {
                let depths = places.iter().map(|place| ((place - end) * inward) as usize);
                let close = Vec::from_iter(depths.enumerate().filter(|&(_, depth)| depth < order));
                let from_end = (0..order as isize).map(|depth| deviation(end + inward * depth));
                release(&predictor.taps, &close, from_end, (&mut matrix, &mut side));
            }
        }
        let steps = steadied(|ridge| match is_dense {
            true => {
                let entry =
                    |i: usize, j: usize| row[places[i].abs_diff(places[j])] + matrix[(i, j)];
                let mut factor = Mat::from_fn(count, count, |i, j| {
                    entry(i, j) + f64::from(i == j) * ridge * row[0]
                });
                cholesky(factor.as_mut()).then_some(())?;
                let mut steps = side.clone();
                solve_lower(
                    factor.as_ref(),
                    MatMut::from_column_major_slice_mut(&mut steps, count, 1),
                );
                solve_lower_adjoint(
                    factor.as_ref(),
                    MatMut::from_column_major_slice_mut(&mut steps, count, 1),
                );
                Some(steps)
            }
            false => toeplitz::solve(&[&[row[0] * (1.0 + ridge)], &row[1..]].concat(), &side),
        });
        let steps = places.into_iter().map(|place| place as usize).zip(steps);
        steps
            .filter(|(at, _)| span.contains(at) && self.is_hole[*at])
            .collect()
    }

    /// The same for a run of places that leads toward an end of the signal, by prediction alone.
    fn extrapolated(
        &self,
        span: &Range<usize>,
        places: &[isize],
        order: usize,
    ) -> Vec<(usize, f64)> {
        let (Predictor { taps }, baseline) = self.fit(span, order, CONTEXT * order);
        let (onward, order) = (places[1] - places[0], taps.len() - 1);
        let earlier = (1..=order as isize)
            .rev()
            .map(|lag| places[0] - onward * lag);
        let mut path = Vec::from_iter(earlier.map(|at| {
            self.signal
                .get(at as usize)
                .map_or(0.0, |value| value - baseline(at as f64))
        }));
        let weights = Vec::from_iter(taps[1..].iter().rev().map(|tap| -tap / taps[0]));
        let step = |&place: &isize| {
            let (at, next) = (place as usize, dot(&weights, &path[path.len() - order..]));
            path.push(next);
            (at, baseline(at as f64) + next - self.signal[at])
        };
        places
            .iter()
            .map(step)
            .filter(|(at, _)| span.contains(at) && self.is_hole[*at])
            .collect()
    }

    /// The filter of the signal around a span, and the straight line about which it varies.
    fn fit(
        &self,
        span: &Range<usize>,
        order: usize,
        context: usize,
    ) -> (Predictor, impl Fn(f64) -> f64 + use<>) {
        let window = widened(span, context, self.signal.len());
        let (middle, width) = (
            (span.start + span.end - 1) as f64 / 2.0,
            (span.len() + 2 * context) as f64,
        );
        let taper = |at: usize| ((PI * (at as f64 - middle) / width) as f32).cos().powi(2);
        let weights = Vec::from_iter(window.clone().map(taper));
        let known = runs(0..window.len(), |at| !self.is_unfit[window.start + at]);
        let mut sums = [0.0; 5];
        for at in known.iter().cloned().flatten() {
            let (time, value) = (
                (window.start + at) as f64 - middle,
                self.signal[window.start + at],
            );
            let terms = [1.0, time, time * time, value, time * value];
            (sums.iter_mut().zip(terms))
                .for_each(|(sum, term)| *sum += f64::from(weights[at]) * term);
        }
        let [_, time, square, mean, product] = sums.map(|sum| sum / sums[0].max(f64::MIN_POSITIVE));
        let slope = (product - time * mean) / (square - time * time).max(0.25);
        let baseline = move |at: f64| mean + slope * (at - middle - time);
        let deviations = Vec::from_iter(window.map(|at| self.signal[at] - baseline(at as f64)));
        (
            Predictor::fit(&deviations, &weights, &known, order),
            baseline,
        )
    }
}

/// Takes away the errors that hang over an end of the signal, which leaves the exact inverse
/// covariance of a finite stretch (Gohberg and Semencul, 1972). `close` holds each unknown that
/// they touch, with its distance from the end.
fn release(
    taps: &[f64],
    close: &[(usize, usize)],
    from_end: impl Iterator<Item = f64>,
    (matrix, side): (&mut Mat<f64>, &mut [f64]),
) {
    if close.is_empty() {
        return;
    }
    let samples = Vec::from_iter(from_end);
    let overlap =
        |a: &[f64], b: &[f64]| dot(&a[..a.len().min(b.len())], &b[..a.len().min(b.len())]);
    let errors = Vec::from_iter((1..taps.len()).map(|beyond| overlap(&taps[beyond..], &samples)));
    for &(j, depth) in close {
        side[j] += overlap(&taps[depth + 1..], &errors);
        for &(i, other) in close.iter().filter(|(i, _)| *i >= j) {
            matrix[(i, j)] -= overlap(&taps[depth + 1..], &taps[other + 1..]);
        }
    }
}

/// The solution under the least ridge, as a share of the diagonal, that outweighs rounding.
fn steadied(solve: impl Fn(f64) -> Option<Vec<f64>>) -> Vec<f64> {
    [1e-15, 1e-12, 1e-9, 1e-6]
        .into_iter()
        .find_map(solve)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unwatched;
    use crate::testing::assert_close;

    #[test]
    fn a_chord_goes_on_through_gaps_anywhere() {
        let chord = Vec::from_iter(
            (0..12_000).map(|t| (0.07 * f64::from(t)).sin() + (0.31 * f64::from(t)).cos()),
        );
        for gaps in [
            [0..40, 11_900..12_000],
            [3_000..3_500, 3_510..3_530],
            [4_000..7_500, 7_520..7_521],
        ] {
            let mut signal = chord.clone();
            gaps.into_iter().for_each(|gap| signal[gap].fill(f64::NAN));
            fill(&mut signal, &(0..12_000), &Unwatched).unwrap();
            assert_close(&signal, &chord, 0.02);
        }
    }
}
