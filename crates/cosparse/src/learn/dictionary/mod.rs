//! `min ½|Y - X D|² + lam |X|₁` over the codes `X` and the unit atoms `D`.
//!
//! The problem and the mini-batches are those of Mairal, Bach, Ponce and Sapiro (2010). Their
//! update averages over codes from long-gone dictionaries. Here each atom takes a stochastic
//! gradient step on its sphere, scaled by how much it is used, which needs fewer batches and no
//! matrix of statistics.

mod batch;
mod online;

use self::online::Online;
use super::timeline::Timeline;
use super::training_set::TrainingSet;
use crate::error::ensure;
use crate::linalg::random::generator;
use crate::model::{Dictionary, Patterns, Signals};
use crate::{Monitor, Result};

/// By default, training takes at least this many batches, and codes at least this many signals.
const FEWEST_BATCHES: usize = 300;
const FEWEST_DRAWS: usize = 150_000;
/// Small batches give a small dictionary more steps, and the noise to leave local minima.
const SMALLEST_BATCH: usize = 128;

/// The settings of [`learn_dictionary`], none of which needs choosing.
#[derive(Clone, Copy, Debug, Default)]
pub struct DictionaryOptions<'a> {
    /// The penalty's weight. By default `min(1.2/√n, 0.2)` times the signals' mean norm.
    pub lam: Option<f64>,
    /// Atoms to start from, in place of random signals.
    pub initial: Option<&'a Patterns>,
    /// The number of mini-batches; by default 300, or more for few atoms.
    pub iterations: Option<usize>,
    /// Fixes the start and the batches.
    pub seed: u64,
    /// Whether the atoms must not be negative. The signals must then keep their means.
    pub nonnegative_atoms: bool,
    /// Whether the codes must not be negative, in training and afterwards.
    pub nonnegative_codes: bool,
}

/// Learns `atoms` unit atoms in which the signals are sparse. Samples may be missing.
///
/// ```
/// use cosparse::learn::{DictionaryOptions, learn_dictionary};
/// use cosparse::model::{Grid, Signals};
/// use cosparse::Unwatched;
///
/// let on_a_line = [3.0f64, 4.0, -6.0, -8.0, 1.5, 2.0];
/// let signals = Signals::rows(Grid::new(&on_a_line[..], &[3, 2]))?;
/// let dictionary = learn_dictionary(&signals, 1, &DictionaryOptions::default(), &Unwatched)?;
/// assert!((dictionary.atoms().values()[0].abs() - 0.6).abs() < 1e-6);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn learn_dictionary(
    signals: &Signals,
    atoms: usize,
    options: &DictionaryOptions,
    monitor: &dyn Monitor,
) -> Result<Dictionary> {
    let len = signals.signal_len();
    Patterns::ensure_size(atoms, len)?;
    if let Some(initial) = options.initial {
        initial.ensure_shape("initial", atoms, len)?;
    }
    ensure!(
        !(options.nonnegative_atoms && signals.removes_means()),
        "non-negative atoms cannot have zero mean: do not remove the means"
    );
    let batch_size = SMALLEST_BATCH.max(2 * atoms);
    let usual_steps = FEWEST_BATCHES.max(FEWEST_DRAWS / batch_size);
    let steps = options.iterations.unwrap_or(usual_steps);
    ensure!(steps > 0, "iterations must be at least 1");
    let timeline = &Timeline::new(monitor, steps);
    let mut generator = generator(options.seed);
    let TrainingSet { mut members, scale } = TrainingSet::new(signals, &mut generator, timeline)?;

    let usual = (1.2 / (len as f64).sqrt()).min(0.2) * scale;
    let lam = options.lam.unwrap_or(usual);
    ensure!(lam > 0.0, "lam must be positive, but is {lam}");
    let relative_lam = (lam / scale) as f32;
    // A smaller signal has the code zero in any dictionary.
    members.retain(|member| member.size > relative_lam);
    ensure!(
        !members.is_empty(),
        "lam is {lam}, but no signal's norm is larger, so every code is zero; try {usual:.3e}"
    );

    let mut online = Online {
        signals,
        members,
        drawn: 0,
        generator,
        monitor: timeline,
        atoms: vec![0.0; atoms * len],
        energies: vec![0.0; atoms],
        lam: relative_lam.into(),
        nonnegative_atoms: options.nonnegative_atoms,
        nonnegative_codes: options.nonnegative_codes,
        batch_size,
        step: 0,
        steps,
    };
    online.start(options.initial);
    timeline.run(&mut online, steps)?;
    Dictionary::new(Patterns::like(signals, online.atoms)?)
        .with_nonnegative(options.nonnegative_codes)
        .with_lam(lam)
}
