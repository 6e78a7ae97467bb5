//! How a few entries hang together, where nothing is factored: by a solve for each.

use super::{Iterative, Related, Sites};
use crate::linalg::vector::{cast, norm};
use crate::operator::Repeated;
use crate::runtime::try_map;
use crate::solver::bayes::likeness::LIKE;
use crate::{Monitor, Operator, Result, Scalar};

/// The entries whose likes are looked for: in a dense matrix, which is read once for many, and in a sparse one.
const MOST_COMPARED: (usize, usize) = (256, 32);
/// No more likes are listed for a batch once there are so many, since each costs a solve.
const MOST_LIKES: usize = 16;
/// The tolerance of a solve, and its most steps.
const STOPPING: (f64, usize) = (1e-4, 300);

impl<T: Scalar> Iterative<'_, T> {
    /// How many entries' likes it can afford to look for, if the matrix is stored.
    pub fn most_compared(&self) -> Option<usize> {
        self.stored
            .map(|a| a.matrix().map_or(MOST_COMPARED.1, |_| MOST_COMPARED.0))
    }
}

fn impulses<T: Scalar>(entries: &[usize], n: usize) -> Vec<T> {
    let mut impulses = vec![T::zero(); entries.len() * n];
    (entries.iter().enumerate()).for_each(|(k, &j)| impulses[k * n + j] = T::one());
    impulses
}

impl<T: Scalar> Related<T::Wide> for Iterative<'_, T> {
    fn correlations(&self, entries: &[usize], _least: f64) -> Result<Vec<Vec<(usize, f64)>>> {
        let a = self.stored.unwrap_or(self.a);
        let (n, each): (_, &dyn Operator<T>) = (a.cols(), &Repeated::times(a, entries.len()));
        let mut columns = each.image(&impulses(entries, n))?.into_owned();
        for column in columns.chunks_mut(a.rows()) {
            let size = norm(column).max(f64::MIN_POSITIVE);
            column.iter_mut().for_each(|x| *x = x.rescaled(1.0 / size));
        }
        let (overlaps, mut listed) = (each.adjoint_image(&columns)?, 0);
        let of_entry = |(&j, overlaps): (&usize, &[T])| {
            let seen = |k: usize| overlaps[k].cast::<T::Wide>().modulus() / self.energies[k].sqrt();
            let (own, count) = (seen(j), if listed < MOST_LIKES { n } else { 0 });
            let all = (0..count).map(|k| (k, seen(k) / own));
            let likes = Vec::from_iter(all.filter(|like| (LIKE..2.0).contains(&like.1)));
            listed += likes.len().saturating_sub(1);
            likes
        };
        Ok(entries
            .iter()
            .zip(overlaps.chunks(n))
            .map(of_entry)
            .collect())
    }

    fn informations(
        &self,
        variances: &[f64],
        noise: f64,
        panels: &[Vec<usize>],
    ) -> Result<Vec<Vec<T::Wide>>> {
        let narrow = cast::<f64, T::Real>(variances);
        let of_panel = |panel: &Vec<usize>| {
            let column = |&j: &usize, monitor: &dyn Monitor| {
                let column = self.a.image(&impulses(&[j], variances.len()))?.into_owned();
                let scores = self.scores_of(&narrow, noise, &column, STOPPING, monitor)?;
                Ok(Vec::from_iter(
                    panel.iter().map(|&k| scores[k].cast::<T::Wide>()),
                ))
            };
            Ok(try_map(usize::MAX, panel.iter(), self.monitor, column)?.concat())
        };
        panels.iter().map(of_panel).collect()
    }

    fn scores(
        &self,
        sites: &Sites<T::Wide>,
        noise: f64,
        _: &[(T::Wide, f64)],
    ) -> Result<Vec<T::Wide>> {
        let residual = self.residual(&sites.means)?;
        Ok(cast(&self.scores_of(
            &cast(&sites.variances),
            noise,
            &residual,
            STOPPING,
            self.monitor,
        )?))
    }
}
