//! What a chain takes to be compressible: the entries of `x`, or the steps between them.
//!
//! Where neighbouring columns are alike, as in a blur or a spectrum, a few spikes fit the data of a
//! plateau as well as the plateau does. Only a prior on the steps can find the plateau likelier.

use super::average::Sample;
use crate::Scalar;
use crate::linalg::matrix::{self, column};
use crate::linalg::vector::{add_scaled, dot, norm, real_dot};
use crate::linalg::{Mat, MatRef};
use crate::solver::bayes::System;

/// Beyond this many columns for each row, putting them in order would cost more than sampling.
const MOST_ORDERED: usize = 64;

/// A system, in unknowns that are independent beforehand.
pub struct Hypothesis<'a, W> {
    pub system: &'a System<W>,
    /// Each unknown's band.
    pub bands: &'a [u32],
    /// The unknowns, with like columns side by side.
    pub order: Vec<usize>,
    /// Whether `x` is the running sum of the unknowns.
    pub of_steps: bool,
    /// Groups of unknowns whose columns are the first one's, each times a phase.
    twins: Vec<Vec<(usize, W)>>,
}

impl<'a, W: Scalar<Part = f64>> Hypothesis<'a, W> {
    /// The entries themselves, whose `columns` are compared as given.
    pub fn entries(system: &'a System<W>, bands: &'a [u32], columns: MatRef<'_, W>) -> Self {
        let (rank, n) = columns.shape();
        let order = match n <= MOST_ORDERED * rank {
            true => like_by_like(columns),
            false => (0..n).collect(),
        };
        Self {
            system,
            bands,
            twins: twins(system.rows.as_ref(), bands, &order),
            order,
            of_steps: false,
        }
    }

    /// The steps, given [`System::of_steps`].
    pub fn steps(system: &'a System<W>, bands: &'a [u32]) -> Self {
        Self {
            system,
            bands,
            order: (0..bands.len()).collect(),
            of_steps: true,
            twins: Vec::new(),
        }
    }

    /// Turns a sample of the unknowns into one of `x`.
    ///
    /// `columns` are the whitened ones, under sites with these variances.
    pub fn to_signal(&self, sample: &mut Sample<W>, columns: MatRef<'_, W>, sites: &[f64]) {
        if self.of_steps {
            accumulate(sample, columns, sites);
        }
        // Nothing tells twins apart, so any order of them is as likely as this one.
        let Sample { mean, variance, .. } = sample;
        for group in &self.twins {
            let share = 1.0 / group.len() as f64;
            let amounts = || group.iter().map(|&(j, phase)| (j, mean[j] * phase));
            let common = amounts().map(|(_, x)| x).sum::<W>().scaled(share);
            let squares = amounts().map(|(j, x)| variance[j] + (x - common).modulus_sq());
            let spread = share * squares.sum::<f64>();
            for &(j, phase) in group {
                (mean[j], variance[j]) = (common * phase.conjugate(), spread);
            }
        }
    }
}

/// An order in which each column is followed by the one most like it of those that remain.
fn like_by_like<W: Scalar<Part = f64>>(columns: MatRef<'_, W>) -> Vec<usize> {
    let (rank, n) = columns.shape();
    let weight = |j| 1.0 / norm(column(columns, j)).max(1e-100);
    let weights: Vec<f64> = (0..n).map(weight).collect();
    // The unit columns' conjugates, as rows that are kept in the order.
    let mut rows = Mat::from_fn(n, rank, |j, i| {
        columns[(i, j)].conjugate().scaled(weights[j])
    });
    let (mut order, mut overlaps) = (Vec::from_iter(0..n), vec![W::zero(); n]);
    for place in 1..n {
        let (last, overlaps) = (column(columns, order[place - 1]), &mut overlaps[place..]);
        matrix::apply(rows.subrows(place, n - place), last, overlaps);
        // Rounded, so that ties fall the same way whatever the units.
        let likeness = |overlap: &W| (overlap.modulus() as f32).to_bits();
        let most = overlaps.iter().map(likeness).max();
        let next = overlaps
            .iter()
            .rposition(|overlap| Some(likeness(overlap)) == most);
        let next = place + next.unwrap_or(0);
        order.swap(place, next);
        (0..rank).for_each(|i| rows[(next, i)] = rows[(place, i)]);
    }
    order
}

/// The runs of `order` whose columns differ only by a phase.
fn twins<W: Scalar<Part = f64>>(
    columns: MatRef<'_, W>,
    bands: &[u32],
    order: &[usize],
) -> Vec<Vec<(usize, W)>> {
    let phase = |first: usize, j: usize| {
        let (own, other) = (column(columns, first), column(columns, j));
        let overlap = dot(own, other);
        let (phase, mut difference) = (overlap.scaled(1.0 / overlap.modulus()), other.to_vec());
        add_scaled(&mut difference, -phase, own);
        (bands[first] == bands[j] && norm(&difference) < 1e-9 * norm(own)).then_some(phase)
    };
    let mut groups: Vec<Vec<(usize, W)>> = Vec::new();
    for &j in order {
        let last = groups.last_mut();
        match last.and_then(|group| Some((phase(group[0].0, j)?, group))) {
            Some((phase, group)) => group.push((j, phase)),
            None => groups.push(vec![(j, W::one())]),
        }
    }
    groups.retain(|group| group.len() > 1);
    groups
}

/// Turns a sample of steps into one of their running sum.
fn accumulate<W: Scalar<Part = f64>>(
    sample: &mut Sample<W>,
    columns: MatRef<'_, W>,
    sites: &[f64],
) {
    let (mut mean, mut prior, mut variance, mut highest) = (W::zero(), 0.0, 0.0, 0.0f64);
    let mut explained = vec![W::zero(); columns.nrows()];
    for (j, &site) in sites.iter().enumerate() {
        (mean, prior) = (mean + sample.mean[j], prior + site);
        add_scaled(&mut explained, W::of(site), column(columns, j));
        variance = (prior - real_dot(&explained, &explained)).max(1e-14 * prior);
        (sample.mean[j], sample.variance[j]) = (mean, variance);
        highest = highest.max(mean.modulus_sq());
    }
    // Half of all such signals are taken to fall back to zero, which independent steps would do only
    // by chance. The odds for that are Savage and Dickey's ratio of densities.
    let half = if W::IS_COMPLEX { 1.0 } else { 0.5 };
    let odds = half * ((highest / variance).ln_1p() - mean.modulus_sq() / variance);
    sample.evidence += (0.5 + 0.5 * odds.min(100.0).exp()).ln();
}
