//! Lists of what matters, from the probabilities of inclusion.

use std::collections::HashSet;

use crate::Result;
use crate::error::ensure;

/// The most entries, likeliest first, of which a share of at most `fdr` is expected not to matter
/// (Newton and others, 2004).
///
/// ```
/// let chosen = cosparse::recover::select(&[0.2, 0.99, 0.5, 0.93], 0.05)?;
/// assert_eq!(chosen, [1, 3]);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn select(inclusion: &[f64], fdr: f64) -> Result<Vec<usize>> {
    ensure!(
        (0.0..1.0).contains(&fdr),
        "fdr must be at least 0 and below 1, but is {fdr}"
    );
    let mut order = Vec::from_iter(0..inclusion.len());
    order.sort_by(|&i, &j| inclusion[j].total_cmp(&inclusion[i]));
    let mut excess = 0.0;
    let is_within = |&j: &usize| {
        excess += 1.0 - inclusion[j] - fdr;
        // Many certain entries would otherwise make room for some that are likelier not to matter.
        excess <= 0.0 && inclusion[j] > 0.5f64.min(1.0 - fdr)
    };
    Ok(order.into_iter().take_while(is_within).collect())
}

/// The smallest sets of entries, of which at least one matters with the probability `coverage`.
///
/// `inclusion` and `effects` are a [`Recovery`](crate::Recovery)'s. Each set starts with its likeliest
/// entry, and the sets are in the order of those.
pub fn credible_sets(
    inclusion: &[f64],
    effects: &[Vec<(usize, f64)>],
    coverage: f64,
) -> Result<Vec<Vec<usize>>> {
    ensure!(
        coverage > 0.0 && coverage < 1.0,
        "coverage must be between 0 and 1, but is {coverage}"
    );
    let mut sets = Vec::from_iter(
        (0..inclusion.len())
            .filter(|&j| inclusion[j] >= coverage)
            .map(|j| vec![j]),
    );
    for effect in effects {
        let mut total = 0.0;
        let last = effect.iter().position(|(_, chance)| {
            total += chance;
            total >= coverage
        });
        let set = last.map(|last| Vec::from_iter(effect[..=last].iter().map(|entry| entry.0)));
        sets.extend(set);
    }
    // A set that overlaps a smaller one may owe its coverage to that.
    sets.sort_by_key(Vec::len);
    let mut listed = HashSet::new();
    sets.retain(|set| {
        let is_new = !set.iter().any(|j| listed.contains(j));
        listed.extend(set.iter().copied().filter(|_| is_new));
        is_new
    });
    sets.sort();
    Ok(sets)
}
