//! The prior of each band: given, or learned from the cavities.
//!
//! Two models compete: Student's t for compressible signals, and the same with exact zeros for
//! sparse ones. They are averaged by their likelihoods. Neighbouring bands pull on each other, as
//! strongly as they turn out to be alike, so that a small or poorly measured band stays sensible.

use super::algebra::UNSEEN;
use super::bands::Alignment;
use super::mixture::{Cavity, Domain, Moments, Window, visibility};
use super::student::{Anchor, Readings, Shape, Student};
use super::table::Table;
use super::{Given, Sharing};
use crate::linalg::{Scalar, vectorized};

/// The log-likelihood that exact zeros must gain, to be as credible as their absence.
const LOG_ODDS_AGAINST_ZEROS: f64 = 3.0;
/// The least variance of the difference between the shapes of neighbouring bands.
const LEAST_DIVERSITY: Shape = [0.1, 1.0, 1.0];

/// The log-likelihood that each measurement gains over a Gaussian, for a signal that is clearly
/// compressible. Laplace's distribution gains 0.07, and Student's t with three degrees of freedom 0.19.
const FAR_FROM_GAUSSIAN: f64 = 0.1;
/// What Student's t may lose on each entry of a dense signal, merely by being the wrong shape.
const MISFIT: f64 = 0.03;
/// A larger band is learned from a table of its cavities.
const MOST_UNTABLED: usize = 1500;

/// The priors of all bands.
#[derive(Clone)]
pub struct Beliefs {
    given: Option<Given>,
    is_nonnegative: bool,
    pub sharing: Option<Sharing>,
    /// For each band, the model without and with exact zeros.
    models: Vec<[Student; 2]>,
    /// The probability of the latter.
    sparse_share: f64,
    /// The log-likelihood that it must gain to be as credible.
    log_odds_against: f64,
    /// How far below a cavity's variance an entry's may be, and still add up to something.
    depth: f64,
    /// About the signal's energy.
    energy: f64,
    ceiling: f64,
    window: Window,
    /// For each band, the weights of the window's components.
    weights: Vec<Vec<f64>>,
    /// The cavities last learned from, and how many of them each band has.
    cavities: Vec<Cavity>,
    sizes: Vec<usize>,
    rows: Vec<f64>,
}

impl Beliefs {
    /// Starting priors for an M×N problem in which each band has about this mean square.
    pub fn new(
        given: Option<Given>,
        is_nonnegative: bool,
        powers: &[f64],
        [m, n]: [usize; 2],
    ) -> Self {
        // Bands have had their powers fitted, so they start nearer to a Gaussian.
        let fitted = powers.len() > 1;
        let start = |&power: &f64| [false, true].map(|sparse| Student::new(power, sparse, fitted));
        let ceiling = 4.0 * powers.iter().copied().fold(n as f64, f64::max);
        let least = 1e-4 * powers.iter().copied().fold(0.01, f64::min);
        let mut beliefs = Self {
            given,
            is_nonnegative,
            sharing: None,
            models: powers.iter().map(start).collect(),
            sparse_share: 0.0,
            log_odds_against: LOG_ODDS_AGAINST_ZEROS,
            depth: 32.0 * (n as f64 / m as f64).max(1.0),
            energy: n as f64,
            ceiling,
            window: Window::new(least, 4.0 * ceiling, Domain::Real),
            weights: Vec::new(),
            cavities: Vec::new(),
            sizes: Vec::new(),
            rows: Vec::new(),
        };
        beliefs.weigh();
        beliefs
    }

    /// Starts again from these mean squares.
    pub fn restart(&mut self, powers: &[f64]) {
        let n = self.energy as usize;
        *self = Self {
            depth: self.depth,
            sharing: self.sharing.take(),
            ..Self::new(self.given.take(), self.is_nonnegative, powers, [n, n])
        };
    }

    /// The number of bands.
    pub fn bands(&self) -> usize {
        self.models.len()
    }

    /// The number of signals that share their variances.
    pub fn signals(&self) -> usize {
        self.sharing.as_ref().map_or(1, |sharing| sharing.signals)
    }

    /// Learns from each band's cavities by `rate` of a full step.
    fn learn(&mut self, bands: &[Vec<Cavity>], domain: Domain, rate: f64) {
        self.cavities = bands.concat();
        let least = (self.cavities.iter()).fold(f64::MAX, |least, c| least.min(c.variance));
        let most = match &self.given {
            // No rung matters that is far beyond every reading.
            Some(given) => given.ceiling().min(1e4 * self.ceiling),
            None => 4.0 * self.ceiling,
        };
        self.window = Window::new(least / self.depth, most, domain);
        let width = self.window.len();
        if let Some(sharing) = &self.sharing {
            let shared = sharing.likelihoods(&self.window, &self.cavities);
            self.rows.clear();
            for cavity in &self.cavities {
                self.rows
                    .extend(&shared[cavity.group as usize * width..][..width]);
            }
        } else {
            self.rows.resize(self.cavities.len() * width, 0.0);
            self.window.likelihoods(&self.cavities, &mut self.rows);
        }
        if self.given.is_none() {
            self.fit(bands, rate);
        }
        self.weigh();

        // Without a ceiling, a heavy tail would read huge entries into the noise on weak columns.
        let (mut rows, mut largest) = (self.rows.chunks_exact(width), self.energy);
        for (cavities, weights) in bands.iter().zip(&self.weights) {
            for (&cavity, row) in cavities.iter().zip(&mut rows) {
                if cavity.square > largest {
                    let gain = self.window.moments(weights, row, cavity).gain;
                    largest = largest.max(gain.powi(2) * cavity.square);
                }
            }
        }
        self.ceiling = 4.0 * largest;
        self.sizes = bands.iter().map(Vec::len).collect();
    }

    /// The posteriors of the cavities last learned from, band by band.
    fn posteriors(&self) -> Vec<Vec<Moments>> {
        let mut readings = self
            .cavities
            .iter()
            .zip(self.rows.chunks_exact(self.window.len()));
        let of_band = |(&size, weights): (&usize, &Vec<f64>)| {
            let mut moments = Vec::with_capacity(size);
            vectorized(
                #[inline(always)]
                || {
                    for (&cavity, row) in readings.by_ref().take(size) {
                        moments.push(self.window.moments(weights, row, cavity));
                    }
                },
            );
            moments
        };
        self.sizes.iter().zip(&self.weights).map(of_band).collect()
    }

    /// Learns from every entry's reading and its variance, by `rate` of a full step.
    ///
    /// Returns the table of each band that is large enough for one.
    pub(super) fn learn_from<W: Scalar<Part = f64>>(
        &mut self,
        bands: &[u32],
        readings: &[(W, f64)],
        rate: f64,
    ) -> Vec<Option<Table>> {
        let (mut extents, mut alignment) =
            (vec![(0, f64::MAX); self.bands()], Alignment::default());
        for (&band, &(reading, variance)) in bands.iter().zip(readings) {
            let (size, least) = &mut extents[band as usize];
            (*size, *least) = (*size + 1, variance.min(*least));
            alignment.add(reading, variance);
        }
        let table = |&(size, least): &(usize, f64)| {
            (size > MOST_UNTABLED && self.sharing.is_none()).then(|| Table::new(least))
        };
        let mut tables = Vec::from_iter(extents.iter().map(table));
        let mut cavities = vec![Vec::new(); self.bands()];
        for (j, (&band, &reading)) in bands.iter().zip(readings).enumerate() {
            match &mut tables[band as usize] {
                Some(table) => table.add(self.cavity(reading)),
                None => cavities[band as usize].push(self.member(j, reading)),
            }
        }
        for (cavities, table) in cavities.iter_mut().zip(&tables) {
            cavities.extend(table.iter().flat_map(Table::cavities));
        }
        let domain = match (self.is_nonnegative, alignment.is_circular()) {
            (true, _) => Domain::Nonnegative,
            (_, true) => Domain::Complex,
            _ => Domain::Real,
        };
        self.learn(&cavities, domain, rate);
        tables
    }

    /// Learns from the readings, and writes each entry's posterior mean and variance.
    pub fn denoise<W: Scalar<Part = f64>>(
        &mut self,
        bands: &[u32],
        readings: &[(W, f64)],
        rate: f64,
        (means, variances): (&mut [W], &mut [f64]),
    ) {
        let tables = self.learn_from(bands, readings, rate);
        let of_band = |(table, moments): (Option<Table>, Vec<Moments>)| match table {
            Some(table) => (Some(table.interpolate(moments)), Vec::new().into_iter()),
            None => (None, moments.into_iter()),
        };
        let mut by_band = Vec::from_iter(tables.into_iter().zip(self.posteriors()).map(of_band));
        for (j, &band) in bands.iter().enumerate() {
            let moments = match &mut by_band[band as usize] {
                (Some(interpolate), _) => interpolate(self.cavity(readings[j])),
                (_, listed) => listed.next().unwrap_or_default(),
            };
            means[j] = readings[j].0.scaled(moments.gain) + W::of(moments.offset);
            // A heavy tail's own variance is a wild guess at an entry that nothing measures.
            variances[j] = moments.variance.min(if readings[j].1 < UNSEEN {
                f64::MAX
            } else {
                self.ceiling / self.energy
            });
        }
    }

    #[inline(always)]
    fn cavity<W: Scalar<Part = f64>>(&self, (reading, variance): (W, f64)) -> Cavity {
        Cavity {
            square: reading.modulus_sq(),
            is_negative: self.is_nonnegative && reading.real() < 0.0,
            variance,
            count: 1.0,
            group: 0,
        }
    }

    /// The cavity of entry `j`. The members of a group count as one between them.
    fn member<W: Scalar<Part = f64>>(&self, j: usize, reading: (W, f64)) -> Cavity {
        let mut cavity = self.cavity(reading);
        if let Some(Sharing { labels, sizes, .. }) = &self.sharing {
            (cavity.group, cavity.count) = (labels[j], 1.0 / sizes[labels[j] as usize]);
        }
        cavity
    }

    /// For each entry, or each group, the probability that it matters given its readings alone.
    pub fn inclusion<W: Scalar<Part = f64>>(
        &self,
        bands: &[u32],
        readings: &[(W, f64)],
    ) -> Vec<f64> {
        let (window, width) = (&self.window, self.window.len());
        let of_row = |row: &[f64], band: u32, sharpness: f64| {
            let (mut visible, mut total) = (0.0, 0.0);
            let weights = &self.weights[band as usize];
            for ((likelihood, weight), v) in row.iter().zip(weights).zip(&window.variances) {
                total += likelihood * weight;
                visible += likelihood * weight * visibility(sharpness * v * v);
            }
            visible / total
        };
        let Some(sharing) = &self.sharing else {
            let mut row = vec![0.0; width];
            let of_entry = |(&reading, &band): (&(W, f64), &u32)| {
                window.likelihoods(&[self.cavity(reading)], &mut row);
                of_row(&row, band, reading.1.powi(-2))
            };
            return readings.iter().zip(bands).map(of_entry).collect();
        };
        let cavities = Vec::from_iter((0..bands.len()).map(|j| self.member(j, readings[j])));
        let mut groups = vec![(0, 0.0); sharing.sizes.len()];
        for (cavity, &band) in cavities.iter().zip(bands) {
            let group = &mut groups[cavity.group as usize];
            *group = (band, group.1 + cavity.variance.powi(-2));
        }
        let rows = sharing.likelihoods(window, &cavities);
        let of_group = |(row, (band, sharpness))| of_row(row, band, sharpness);
        rows.chunks_exact(width).zip(groups).map(of_group).collect()
    }

    /// The same priors for finer bands, each of which is part of one of these `parents`.
    pub fn split(&self, parents: &[u32]) -> Self {
        let mut finer = self.clone();
        finer.models = parents
            .iter()
            .map(|&band| self.models[band as usize])
            .collect();
        finer.weigh();
        finer
    }

    /// The logarithm of a reading's density under its band's prior, in units of its deviation.
    pub fn log_likelihood<W: Scalar<Part = f64>>(&self, band: u32, reading: (W, f64)) -> f64 {
        self.window
            .log_likelihood(&self.weights[band as usize], self.cavity(reading))
    }

    /// Whether the readings show a floor of noise, of which each cavity holds this variance, where
    /// nothing else tells it from the signal's own small entries.
    ///
    /// They do if neither a Gaussian nor Student's t explains them as well without that noise. Where it
    /// is the lesser part of the cavities, it is enough that they are far from Gaussian.
    pub fn show_noise(&self, noise: f64, measurements: usize) -> bool {
        // The members of a group have the same prior as if they stood alone.
        let alone = |&c: &Cavity| Cavity {
            count: c.count.max(f64::from(self.sharing.is_some())),
            ..c
        };
        let (cavities, half) = (
            &Vec::from_iter(self.cavities.iter().map(alone)),
            self.window.half(),
        );
        let sum = |cavities: &[Cavity], term: &dyn Fn(&Cavity) -> f64| {
            cavities.iter().map(|c| c.count * term(c)).sum::<f64>()
        };
        let evidence = |cavities: &[Cavity], window: &Window, weights: &[f64]| {
            sum(cavities, &|&c| {
                window.log_likelihood(weights, c) - half * c.variance.ln()
            })
        };
        let seen = Vec::from_iter(
            cavities
                .iter()
                .copied()
                .filter(|c| c.variance < 1e6 * self.ceiling),
        );
        let (count, own) = (
            sum(&seen, &|_| 1.0),
            evidence(&seen, &self.window, &self.weights[0]),
        );
        let power = sum(&seen, &|c| c.square) / count;
        let gaussian = -half * count * (power.ln() + 1.0);
        let is_minor = 2.0 * noise * count < sum(&seen, &|c| c.variance);
        if is_minor
            && own - gaussian > FAR_FROM_GAUSSIAN * measurements as f64 + LOG_ODDS_AGAINST_ZEROS
        {
            return true;
        }
        let lessened = |&c: &Cavity| Cavity {
            variance: (c.variance - noise).max(0.01 * c.variance),
            ..c
        };
        let (quiet, mut rival) = (Vec::from_iter(seen.iter().map(lessened)), self.clone());
        rival.sharing = None;
        rival.restart(&[power]);
        rival.log_odds_against = f64::INFINITY;
        (0..15).for_each(|_| rival.learn(std::slice::from_ref(&quiet), self.window.domain, 1.0));
        let freedom: f64 = cavities
            .iter()
            .zip(&self.posteriors()[0])
            .map(|(c, at)| c.count * at.variance / c.variance)
            .sum();
        let lead = own - gaussian.max(evidence(&quiet, &rival.window, &rival.weights[0]));
        lead > LOG_ODDS_AGAINST_ZEROS + MISFIT * freedom
    }

    fn fit(&mut self, bands: &[Vec<Cavity>], rate: f64) {
        let mut advantage = -self.log_odds_against;
        for (model, sign) in [(0, -1.0), (1, 1.0)] {
            let kinship = self.kinship(model);
            let mut rest = self.rows.as_slice();
            for (band, cavities) in bands.iter().enumerate() {
                let mut anchor = Anchor::vague(model == 1);
                anchor.precision = anchor.precision.map(|p| p / bands.len() as f64);
                for neighbour in [band.wrapping_sub(1), band + 1] {
                    if let Some(models) = self.models.get(neighbour) {
                        anchor.combine(models[model].shape, kinship);
                    }
                }
                let rows;
                (rows, rest) = rest.split_at(cavities.len() * self.window.len());
                let readings = Readings {
                    window: &self.window,
                    ceiling: self.ceiling,
                    cavities,
                    rows,
                };
                advantage += sign * self.models[band][model].improve(&readings, anchor, rate);
            }
        }
        let advantage = advantage - (bands.len() - 1) as f64;
        self.sparse_share += 0.5 * rate * (1.0 / (1.0 + (-advantage).exp()) - self.sparse_share);
    }

    /// The precision of the difference between the shapes of neighbouring bands.
    fn kinship(&self, model: usize) -> Shape {
        std::array::from_fn(|p| {
            let gap = |pair: &[[Student; 2]]| pair[0][model].shape[p] - pair[1][model].shape[p];
            let squares: f64 = self.models.windows(2).map(|pair| gap(pair).powi(2)).sum();
            1.0 / (LEAST_DIVERSITY[p] + squares / self.models.len() as f64)
        })
    }

    fn weigh(&mut self) {
        let of_band = |models: &[Student; 2]| match &self.given {
            Some(given) => self.window.gather(&given.0),
            None => {
                let [[dense, ..], [sparse, ..]] =
                    models.map(|model| model.weights(&self.window, self.ceiling));
                let blend =
                    |(a, b): (f64, f64)| (1.0 - self.sparse_share) * a + self.sparse_share * b;
                dense.into_iter().zip(sparse).map(blend).collect()
            }
        };
        self.weights = self.models.iter().map(of_band).collect();
    }

    /// The components, and their weights in a band.
    pub fn mixture(&self, band: u32) -> (&Window, &[f64]) {
        (&self.window, &self.weights[band as usize])
    }

    /// Sets whether exact zeros need much more evidence than usual.
    ///
    /// Zeros and faint noise together mimic a compressible signal, but estimate it worse.
    pub fn lower_odds_of_zeros(&mut self, lowered: bool) {
        self.log_odds_against = LOG_ODDS_AGAINST_ZEROS * if lowered { 8.0 } else { 1.0 };
    }

    /// `(q, scale)` of Student's t for each band.
    pub fn by_band(&self) -> Vec<(f64, f64)> {
        self.models.iter().map(|m| m[0].parameters()).collect()
    }

    /// `(q, scale)` of one Student's t for all entries.
    pub fn overall(&self) -> (f64, f64) {
        let mut model = self.models[self.bands() - 1][0];
        let readings = Readings {
            window: &self.window,
            ceiling: self.ceiling,
            cavities: &self.cavities,
            rows: &self.rows,
        };
        for _ in 0..if self.bands() > 1 { 20 } else { 0 } {
            model.improve(&readings, Anchor::vague(false), 1.0);
        }
        model.parameters()
    }
}
