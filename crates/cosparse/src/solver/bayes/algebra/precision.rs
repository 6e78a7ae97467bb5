//! Exact inference by factoring the precision of `x`, which suits tall, square and banded matrices.
//!
//! `P = Aᴴ A + noise / variances` is block tridiagonal in the order of the [`Levels`]. So a round
//! takes time linear in their number.

use super::blocks::{Factor, Level, Place};
use super::{Algebra, DRAWS, Factored, Levels, Related, Sites, UNSEEN, draw};
use crate::linalg::vector::{add_scaled, cast, real_dot, rescaled};
use crate::linalg::{Mat, MatMut, factor};
use crate::operator::SparseColumns;
use crate::operator::entries::write_matrix;
use crate::runtime::{check, checkpoint, parallel};
use crate::solver::bayes::Noise;
use crate::{Error, Monitor, Operator, Result, Scalar};

/// The noise is taken to be at least this share of the measurements' variance under the sites, since
/// `Aᴴ A` has lost the digits below that.
const LEAST_NOISE: f64 = 1e-11;
/// A site is at least this share of its cavity, or the cavity would be lost in rounding.
const NARROWEST_SITE: f64 = 1e-7;
/// A misfit below this share of the terms that it is summed from is worked out afresh.
const CANCELLATION: f64 = 1e-7;
/// The rows of a dense matrix that are copied at once.
const CHUNK: usize = 512;
/// The steps whose variances are worked out at once.
const GROUP: usize = 48;

/// A point, `Aᴴ` times its residual, and that residual's squared norm.
type Anchor<W> = (Vec<W>, Vec<W>, f64);

/// `Aᴴ A`, and the data as seen from a point near the estimate.
pub struct Precision<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    /// Turns `a` into `A`.
    factor: f64,
    y: &'a [T::Wide],
    levels: &'a Levels,
    places: Vec<Place>,
    of_steps: bool,
    deviance: f64,
    gram: Vec<Level<T::Wide>>,
    /// Its diagonal, in the entries' own order.
    energies: Vec<f64>,
    /// One for each signal.
    anchors: Vec<Anchor<T::Wide>>,
    /// The cavities' variances in the last round.
    cavities: Vec<f64>,
    /// Whether the noise was too faint for it in the last round.
    pub is_strained: bool,
    monitor: &'a dyn Monitor,
}

impl<'a, T: Scalar> Precision<'a, T> {
    /// For `A = factor a`, and the measurements of one or more signals. If it is sparse, `rows` are the columns of `aᴴ`.
    pub fn new(
        (a, factor): (&'a dyn Operator<T>, f64),
        rows: Option<SparseColumns<T>>,
        y: &'a [T::Wide],
        levels: &'a Levels,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let gram = match rows {
            Some(rows) if levels.spans.len() > 1 || rows.values.len() < a.rows() * a.cols() / 8 => {
                sparse_gram(rows, factor, levels, monitor)?
            }
            _ => vec![[dense_gram(a, factor, monitor)?, Mat::zeros(0, a.cols())]],
        };
        let mut energies = vec![0.0; a.cols()];
        for ([own, _], span) in gram.iter().zip(&levels.spans) {
            for (k, &j) in levels.order[span.clone()].iter().enumerate() {
                energies[j] = own[(k, k)].real_f64();
            }
        }
        let mut precision = Self {
            a,
            factor,
            y,
            levels,
            places: levels.places(),
            of_steps: false,
            deviance: 0.0,
            gram,
            energies,
            anchors: vec![Default::default(); y.len() / a.rows()],
            cavities: vec![0.0; a.cols()],
            is_strained: false,
            monitor,
        };
        for signal in 0..precision.anchors.len() {
            precision.anchor_at(signal, &vec![T::Wide::default(); a.cols()])?;
        }
        Ok(precision)
    }

    fn image(&self, x: &[T::Wide]) -> Result<Vec<T::Wide>> {
        Ok(rescaled(&self.a.image(&cast(x))?, self.factor))
    }

    fn adjoint_image(&self, y: &[T::Wide]) -> Result<Vec<T::Wide>> {
        Ok(rescaled(&self.a.adjoint_image(&cast(y))?, self.factor))
    }

    fn anchor_at(&mut self, signal: usize, x: &[T::Wide]) -> Result<()> {
        let point: Vec<T::Wide> = cast(&cast::<_, T>(x));
        let mut residual = self.y[signal * self.a.rows()..][..self.a.rows()].to_vec();
        add_scaled(&mut residual, T::Wide::of(-1.0), &self.image(&point)?);
        let misfit = real_dot(&residual, &residual);
        self.anchors[signal] = (point, self.adjoint_image(&residual)?, misfit);
        Ok(())
    }

    /// The entries of `x` that make up unknown `j`, with their signs.
    fn terms(&self, j: usize) -> impl Iterator<Item = (usize, f64)> + use<T> {
        [(j, 1.0)]
            .into_iter()
            .chain((self.of_steps && j > 0).then(|| (j - 1, -1.0)))
    }

    fn unknown(&self, x: &[T::Wide], j: usize) -> T::Wide {
        self.terms(j).map(|(k, sign)| x[k].scaled(sign)).sum()
    }

    /// The variances, as wide as rounding demands. An entry's own site does not change its cavity, and
    /// so narrow a one hardly changes the others'.
    fn widened(&self, variances: &[f64]) -> Vec<f64> {
        let narrowest = if self.of_steps {
            NARROWEST_SITE.sqrt()
        } else {
            NARROWEST_SITE
        };
        (variances
            .iter()
            .zip(&self.cavities)
            .map(|(v, c)| v.max(narrowest * c)))
        .collect()
    }

    /// The factor of `P` for these variances, and the noise that it was made for.
    fn factored(&self, variances: &[f64], noise: f64) -> Result<(Factor<T::Wide>, f64)> {
        let signal =
            real_dot(variances, &self.energies) / self.a.rows().min(variances.len()) as f64;
        let mut noise = noise.max(LEAST_NOISE * signal);
        for _ in 0..8 {
            let mut blocks = self.gram.clone();
            for (j, variance) in variances.iter().enumerate() {
                for ((i, left), (k, right)) in self
                    .terms(j)
                    .flat_map(|left| self.terms(j).map(move |right| (left, right)))
                {
                    let ((below, row), (level, column)) = (self.places[i], self.places[k]);
                    if (below, row) >= (level, column) {
                        blocks[level][below - level][(row, column)] +=
                            T::Wide::of(left * right * noise / variance);
                    }
                }
            }
            if let Some(lower) = Factor::new(blocks, self.monitor)? {
                return Ok((lower, noise));
            }
            noise *= 100.0;
        }
        Err(Error::Invalid("the factorisation of A failed".into()))
    }

    /// `P⁻¹ side`, in the entries' own order.
    fn solve(&self, lower: &Factor<T::Wide>, side: &[T::Wide]) -> Vec<T::Wide> {
        let mut ordered = Vec::from_iter(self.levels.order.iter().map(|&j| side[j]));
        lower.solve(&mut ordered);
        self.unordered(ordered)
    }

    fn unordered<U: Copy>(&self, ordered: Vec<U>) -> Vec<U> {
        let mut values = ordered.clone();
        (self.levels.order.iter().zip(ordered)).for_each(|(&j, value)| values[j] = value);
        values
    }

    /// For each group of unknowns, their block of `P⁻¹`.
    fn inverse_forms(
        &self,
        lower: &Factor<T::Wide>,
        groups: &[&[usize]],
    ) -> Result<Vec<Mat<T::Wide>>> {
        let blocks = lower.inverse_blocks(1, self.monitor)?;
        let column =
            |&j: &usize| Vec::from_iter(self.terms(j).map(|(k, sign)| (self.places[k], sign)));
        let form = |group: &&[usize]| {
            lower.inverse_form(&Vec::from_iter(group.iter().map(column)), &blocks)
        };
        let mut forms = Vec::new();
        let cost = self.levels.cost() / self.places.len() as f64 * GROUP as f64;
        for groups in groups.chunks(parallel::thread_count() + (1e10 / cost) as usize) {
            if !forms.is_empty() {
                check(self.monitor)?;
            }
            forms.extend(parallel::map(
                groups.len() * cost as usize / 16,
                groups.len(),
                |k| form(&groups[k]),
            ));
        }
        Ok(forms)
    }

    /// Each unknown's own entry of `P⁻¹`.
    fn inverse_diagonal(&self, lower: &Factor<T::Wide>) -> Result<Vec<f64>> {
        if !self.of_steps {
            return Ok(self.unordered(lower.inverse_diagonal(self.monitor)?));
        }
        let forms = self.inverse_forms(lower, &Vec::from_iter(self.levels.order.chunks(GROUP)))?;
        let diagonal = |form: Mat<T::Wide>| (0..form.nrows()).map(move |k| form[(k, k)].real());
        Ok(self.unordered(forms.into_iter().flat_map(diagonal).collect()))
    }
}

impl<T: Scalar> Algebra<T::Wide> for Precision<'_, T> {
    fn cavities(
        &mut self,
        sites: &Sites<T::Wide>,
        noise: &mut Noise,
    ) -> Result<Vec<(T::Wide, f64)>> {
        let (m, n) = (self.a.rows(), self.a.cols());
        let variances = self.widened(&sites.variances);
        let (lower, level) = self.factored(&variances, noise.variance)?;
        self.is_strained = level > noise.variance;

        let (inverse, mut gains) = (self.inverse_diagonal(&lower)?, Vec::with_capacity(n));
        let mut determinant = lower.log_determinant() + m as f64 * level.ln();
        for (j, &variance) in variances.iter().enumerate() {
            let left = level * inverse[j] / variance;
            let gain = (1.0 - left).max(1e-13);
            let is_seen = self.energies[j] > 0.0 || (self.of_steps && gain > 1e-9);
            self.cavities[j] = if is_seen { variance * left / gain } else { 0.0 };
            gains.push((gain, is_seen));
            determinant += (variance / level).ln();
        }
        let (mut readings, mut misfits, signals) = (
            Vec::with_capacity(sites.means.len()),
            0.0,
            self.anchors.len(),
        );
        self.deviance = signals as f64 * determinant;
        for (signal, means) in sites.means.chunks(n).enumerate() {
            let (point, slope, before) = &self.anchors[signal];
            let offsets = Vec::from_iter((0..n).map(|j| means[j] - self.unknown(point, j)));
            let mut side = slope.clone();
            for j in 0..n {
                self.terms(j).for_each(|(k, sign)| {
                    side[k] += offsets[j].scaled(sign * level / variances[j])
                });
            }
            let step = self.solve(&lower, &side);
            let (mut misfit, mut terms) = (before - real_dot(&step, slope), *before);
            for (j, &(gain, is_seen)) in gains.iter().enumerate() {
                let moved = self.unknown(&step, j);
                let shift = moved - offsets[j];
                misfit -= moved.real_product(shift) * level / variances[j];
                terms += step[j].modulus_sq() * self.energies[j];
                self.deviance += shift.modulus_sq() / variances[j];
                readings.push(match is_seen {
                    true => (means[j] + shift.scaled(1.0 / gain), self.cavities[j]),
                    false => (means[j], UNSEEN),
                });
            }
            if misfit < CANCELLATION * terms {
                self.anchor_at(signal, &Vec::from_iter((0..n).map(|j| point[j] + step[j])))?;
                misfit = self.anchors[signal].2;
            }
            misfits += misfit / level;
        }
        self.deviance += misfits;
        let freedom: f64 = gains.iter().map(|gain| gain.0).sum();
        noise.update(
            misfits,
            signals as f64 * (m as f64 - freedom).max(1e-9),
            self.y.len(),
        );
        Ok(readings)
    }

    fn deviance(&self) -> Option<f64> {
        Some(self.deviance)
    }

    fn errors(&self, variances: &[f64], noise: f64) -> Result<Vec<Vec<T::Wide>>> {
        let (n, (lower, level)) = (variances.len(), self.factored(variances, noise)?);
        let mut draws =
            Vec::from_iter((0..DRAWS).flat_map(|k| draw::<T::Wide>((0..n).map(|_| level), k)));
        lower.solve_adjoint(MatMut::from_column_major_slice_mut(&mut draws, n, DRAWS));
        let unknowns = |ordered: &[T::Wide]| {
            let x = self.unordered(ordered.to_vec());
            (0..n).map(|j| self.unknown(&x, j)).collect()
        };
        Ok(draws.chunks(n).map(unknowns).collect())
    }
}

impl<T: Scalar> Related<T::Wide> for Precision<'_, T> {
    fn correlations(&self, entries: &[usize], least: f64) -> Result<Vec<Vec<(usize, f64)>>> {
        let spans = &self.levels.spans;
        let of_entry = |&j: &usize| {
            let own = self.places[j];
            let near =
                spans[own.0.saturating_sub(1)].start..spans[(own.0 + 1).min(spans.len() - 1)].end;
            let with = |&k: &usize| {
                let ((level, column), (below, row)) =
                    (own.min(self.places[k]), own.max(self.places[k]));
                let overlap = self.gram[level][below - level][(row, column)].modulus();
                (k, overlap / (self.energies[j] * self.energies[k]).sqrt())
            };
            self.levels.order[near]
                .iter()
                .map(with)
                .filter(|&(_, correlation)| correlation >= least)
                .collect()
        };
        Ok(entries.iter().map(of_entry).collect())
    }

    fn informations(
        &self,
        variances: &[f64],
        noise: f64,
        panels: &[Vec<usize>],
    ) -> Result<Vec<Vec<T::Wide>>> {
        let variances = self.widened(variances);
        let (lower, level) = self.factored(&variances, noise)?;
        let forms =
            self.inverse_forms(&lower, &Vec::from_iter(panels.iter().map(Vec::as_slice)))?;
        let of_panel = |(panel, form): (&Vec<usize>, Mat<T::Wide>)| {
            let entry = |at: usize| {
                let (i, k) = (at % panel.len(), at / panel.len());
                let left = T::Wide::of(f64::from(i == k))
                    - form[(i, k)].scaled(level / variances[panel[k]]);
                left.scaled(1.0 / variances[panel[i]])
            };
            (0..panel.len().pow(2)).map(entry).collect()
        };
        Ok(panels.iter().zip(forms).map(of_panel).collect())
    }
}

impl<T: Scalar> Factored<T::Wide> for Precision<'_, T> {
    fn use_steps(&mut self) {
        self.of_steps = true;
        self.cavities.fill(0.0);
    }
}

/// The lower triangle of `Aᴴ A`.
fn dense_gram<T: Scalar>(
    a: &dyn Operator<T>,
    factor: f64,
    monitor: &dyn Monitor,
) -> Result<Mat<T::Wide>> {
    let (m, n) = (a.rows(), a.cols());
    let mut written = Mat::<T>::new();
    let stored = match a.matrix() {
        Some(stored) => stored,
        None => {
            written.resize_with(m, n, |_, _| T::zero());
            write_matrix(a, 1.0, written.as_mut(), monitor)?;
            written.as_ref()
        }
    };
    let mut gram = Mat::zeros(n, n);
    for start in (0..m).step_by(CHUNK) {
        checkpoint(monitor, start / CHUNK, m.div_ceil(CHUNK))?;
        let entry = |j, i| stored[(start + i, j)].conjugate().rescaled(factor);
        let rows = Mat::<T::Wide>::from_fn(n, CHUNK.min(m - start), entry);
        factor::add_lower_gram(gram.as_mut(), rows.as_ref());
    }
    Ok(gram)
}

/// The lower blocks of `Aᴴ A`, from the columns of `aᴴ`.
fn sparse_gram<T: Scalar>(
    rows: SparseColumns<T>,
    factor: f64,
    levels: &Levels,
    monitor: &dyn Monitor,
) -> Result<Vec<Level<T::Wide>>> {
    let width = |level: usize| levels.spans.get(level).map_or(0, |span| span.len());
    let blocks = |level| [level, level + 1].map(|row| Mat::zeros(width(row), width(level)));
    let mut gram: Vec<Level<T::Wide>> = (0..levels.spans.len()).map(blocks).collect();
    let places = levels.places();
    let (mut entries, mut work) = (Vec::<(_, T::Wide)>::new(), 0);
    for i in 0..rows.starts.len() - 1 {
        let (columns, values) = rows.column(i);
        entries.clear();
        let placed = |(&j, value): (&u32, &T)| (places[j as usize], value.rescaled(factor));
        entries.extend(columns.iter().zip(values).map(placed));
        entries.sort_unstable_by_key(|entry| entry.0);
        for (first, &((level, k), right)) in entries.iter().enumerate() {
            let blocks = &mut gram[level];
            for &((below, place), left) in &entries[first..] {
                blocks[below - level][(place, k)] += left * right.conjugate();
            }
        }
        work += entries.len().pow(2);
        if work > 1 << 26 {
            work = 0;
            check(monitor)?;
        }
    }
    Ok(gram)
}
