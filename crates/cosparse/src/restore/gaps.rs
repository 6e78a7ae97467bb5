//! Fills the gaps of a signal by prediction, from its own past and future and from related channels.

use super::job::Statistics;
use super::stretches::{self, Stretch};
use crate::array::{Layout, runs};
use crate::solver::{janssen, related};
use crate::{Monitor, Result, Scalar};

pub(super) const METHOD: &str = "linear prediction";
const STRETCH: (usize, usize) = (1 << 18, janssen::LONGEST + janssen::REACH);
/// Known runs that are shorter than this on average hold too little to fit a filter on.
const SHORTEST_RUNS: usize = 3;
/// The nearest channels, among which related ones are looked for.
const NEIGHBOURS: usize = 16;

/// The samples with their gaps filled, and a flag for each hole that is left, if any is.
pub(super) fn fill<T: Scalar>(
    (samples, holes): (&[T], &[bool]),
    layout: &Layout,
    statistics: &[Statistics],
    monitor: &dyn Monitor,
) -> Result<(Vec<T>, Option<Vec<bool>>)> {
    let (all, mut filled, mut left) = (layout.all(), samples.to_vec(), None);
    let planes = all.view(samples).without(holes);
    let owners = statistics
        .iter()
        .flat_map(|own| (0..own.units.scales.len()).map(move |plane| (own, plane)));
    let owners = Vec::from_iter(owners);
    let read = |stretch: &Stretch, plane: usize| {
        let (mut values, (own, index)) = (stretch.read(&planes, plane), owners[plane]);
        values
            .iter_mut()
            .for_each(|value| *value = own.units.precisely_inward(index, *value));
        values
    };
    let work = |stretch: &Stretch, monitor: &dyn Monitor| {
        let (mut signal, inner) = (read(stretch, stretch.source), stretch.inner());
        let holes = Vec::from_iter(inner.clone().filter(|&at| signal[at].is_nan()));
        let gaps = runs(0..signal.len(), |at| signal[at].is_nan());
        let known = signal.len() - gaps.iter().map(|gap| gap.len()).sum::<usize>();
        if !holes.is_empty() && known > 0 {
            let first = stretch
                .source
                .saturating_sub(NEIGHBOURS / 2)
                .min(all.count.saturating_sub(NEIGHBOURS));
            let others = (first..all.count)
                .take(NEIGHBOURS)
                .filter(|&plane| plane != stretch.source);
            let others = others.map(|plane| read(stretch, plane)).collect();
            if let Some(helped) = related::fill(&signal, others, &inner, monitor)? {
                signal = helped;
            } else if known >= SHORTEST_RUNS * gaps.len() {
                janssen::fill(&mut signal, &inner, monitor)?;
                let long = gaps.into_iter().filter(|gap| gap.len() > janssen::LONGEST);
                long.for_each(|gap| signal[gap].fill(f64::NAN));
            }
        }
        Ok(Vec::from_iter(
            holes
                .into_iter()
                .map(|at| (stretch.window.start + at, signal[at])),
        ))
    };
    let keep = |stretch: &Stretch, found: Vec<(usize, f64)>| {
        let (plane, (own, index)) = (stretch.source, owners[stretch.source]);
        for (at, value) in found {
            if value.is_finite() {
                all.update(&mut filled, (plane, at), [value], |_, value| {
                    own.units.outward(index, value).max(own.floor())
                });
            } else {
                let flags = left.get_or_insert_with(|| vec![false; samples.len()]);
                all.indices(plane, at)
                    .take(1)
                    .for_each(|index| flags[index] = true);
            }
        }
    };
    stretches::for_each(
        &Stretch::all(all.count, layout.shape[2], STRETCH),
        monitor,
        work,
        keep,
    )?;
    Ok((filled, left))
}
