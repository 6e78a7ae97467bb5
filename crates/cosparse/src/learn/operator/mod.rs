//! Analysis operator learning: `min |Ω Y|₁` over uniform normalised tight frames `Ω`.

mod frame;
mod geometry;
mod momentum;
mod noise_aware;
mod objective;
mod projection;
mod relaxed;
mod subgradient;
mod trainer;

use std::str::FromStr;

use self::frame::Frame;
use self::momentum::{HOT, WARM, anneal};
use self::objective::Objective;
use self::projection::project;
use self::trainer::{Trainer, batch_size};
use super::timeline::Timeline;
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::random::{gaussian, generator};
use crate::model::{AnalysisOperator, Patterns, Signals};
use crate::{Error, Monitor, Result};

/// The most rows: a step costs their cube.
const MOST_ROWS: usize = 2048;
const MOST_ITERATIONS: usize = 1 << 30;
const LBFGS_MEMORY: usize = 10;

/// How to learn an analysis operator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OperatorMethod {
    /// Annealed momentum along the constraint, which finds the lowest minima soonest.
    #[default]
    Momentum,
    /// The projected subgradient algorithm.
    Subgradient,
    /// The relaxed, smooth formulation, by gradient descent with a line search.
    GradientDescent,
    /// The relaxed formulation, by L-BFGS.
    Lbfgs,
    /// `min ½|X - Y|² + lam |Ω X|₁`, over the operator and the clean signals `X` in turn.
    NoiseAware,
}

impl OperatorMethod {
    /// Every method, the default first.
    pub const ALL: [Self; 5] = [
        Self::Momentum,
        Self::Subgradient,
        Self::GradientDescent,
        Self::Lbfgs,
        Self::NoiseAware,
    ];

    /// The name in snake case, which `parse` reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Momentum => "momentum",
            Self::Subgradient => "subgradient",
            Self::GradientDescent => "gradient_descent",
            Self::Lbfgs => "lbfgs",
            Self::NoiseAware => "noise_aware",
        }
    }

    fn usual_iterations(self) -> usize {
        match self {
            Self::NoiseAware | Self::Lbfgs => 1000,
            Self::Momentum => 2000,
            Self::GradientDescent => 3000,
            Self::Subgradient => 10_000,
        }
    }
}

impl FromStr for OperatorMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let method = Self::ALL.into_iter().find(|method| method.name() == name);
        method.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::Invalid(format!("method must be one of {names}, not {name:?}"))
        })
    }
}

/// The settings of [`learn_analysis_operator`], none of which needs choosing.
#[derive(Clone, Copy, Debug, Default)]
pub struct OperatorOptions<'a> {
    /// The algorithm.
    pub method: OperatorMethod,
    /// The weight in noise-aware learning. By default a third of the mean of `|Ω y|`.
    pub lam: Option<f64>,
    /// An operator to start from, which is first made feasible.
    pub initial: Option<&'a Patterns>,
    /// The steps of one descent; each method has its own default.
    pub iterations: Option<usize>,
    /// Fixes the start and the batches.
    pub seed: u64,
}

/// Learns an operator with `rows` rows under which the signals are cosparse.
///
/// The result has equal row norms and `ΩᵀΩ = I`; if the signals lose their means, its rows have
/// zero mean and `ΩᵀΩ = I - 11ᵀ/n`.
///
/// ```
/// use cosparse::learn::{OperatorOptions, learn_analysis_operator, random_frame};
/// use cosparse::model::{Grid, Signals};
/// use cosparse::Unwatched;
///
/// let truth = random_frame(12, 8, false, 1, &Unwatched)?;
/// let samples = truth.sample(300, 5, 2, &Unwatched)?;
/// let signals = Signals::rows(Grid::new(&samples[..], &[300, 8]))?;
/// let learned = learn_analysis_operator(&signals, 12, &OperatorOptions::default(), &Unwatched)?;
/// assert!(learned.cosparsity(&signals, 1e-4, &Unwatched)?.iter().all(|&zeros| zeros >= 5));
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn learn_analysis_operator(
    signals: &Signals,
    rows: usize,
    options: &OperatorOptions,
    monitor: &dyn Monitor,
) -> Result<AnalysisOperator> {
    use OperatorMethod::{GradientDescent, Lbfgs, Momentum, NoiseAware, Subgradient};
    let (len, method) = (signals.signal_len(), options.method);
    signals.ensure_complete()?;
    let cols = dimension(rows, len, signals.removes_means())?;
    let steps = options.iterations.unwrap_or(method.usual_iterations());
    ensure!(
        (1..=MOST_ITERATIONS).contains(&steps),
        "iterations must be from 1 to {MOST_ITERATIONS}, but is {steps}"
    );
    if let Some(lam) = options.lam {
        ensure!(
            method == NoiseAware,
            "only the noise_aware method takes lam"
        );
        ensure_nonnegative("lam", lam)?;
    }
    let mut generator = generator(options.seed);
    let mut frame = match options.initial {
        Some(initial) => {
            initial.ensure_shape("initial", rows, len)?;
            Frame::new(initial.values().to_vec(), len).into_basis(cols)
        }
        None => Frame::new(gaussian(&mut generator, rows * cols), cols),
    };
    let anneals = matches!(method, Momentum | NoiseAware);
    // With one spare row a frame can only turn as a whole, and is easily trapped. The relaxed
    // formulation lets it bend on the way to a start.
    let bends = anneals && options.initial.is_none() && rows == cols + 1;
    let refines = bends || (anneals && options.initial.is_some());
    let descents =
        1 + usize::from(bends) + usize::from(refines) + usize::from(method == NoiseAware);
    let timeline = &Timeline::new(monitor, descents * steps);
    project(&mut frame, &mut generator, timeline)?;
    let objective = Objective::new(signals, &mut generator, timeline)?;
    let trainer = &mut Trainer {
        objective,
        generator,
        timeline,
    };

    if bends {
        relaxed::minimize(trainer, &mut frame, LBFGS_MEMORY, steps)?;
        project(&mut frame, &mut trainer.generator, timeline)?;
    }
    match method {
        _ if refines => improve(trainer, &mut frame, steps)?,
        Momentum | NoiseAware => anneal(trainer, &mut frame, HOT, steps)?,
        Subgradient => subgradient::descend(trainer, &mut frame, steps)?,
        GradientDescent => relaxed::minimize(trainer, &mut frame, 0, steps)?,
        Lbfgs => relaxed::minimize(trainer, &mut frame, LBFGS_MEMORY, steps)?,
    }
    if method == NoiseAware {
        noise_aware::alternate(trainer, signals, &mut frame, options.lam, steps)?;
    }
    project(&mut frame, &mut trainer.generator, timeline)?;
    Patterns::like(signals, frame.to_samples(len).values).map(AnalysisOperator::new)
}

/// A random uniform normalised tight frame for signals of `len` samples: where learning with this
/// seed starts. With `remove_mean`, its rows have zero mean.
pub fn random_frame(
    rows: usize,
    len: usize,
    remove_mean: bool,
    seed: u64,
    monitor: &dyn Monitor,
) -> Result<AnalysisOperator> {
    let cols = dimension(rows, len, remove_mean)?;
    let mut generator = generator(seed);
    let mut frame = Frame::new(gaussian(&mut generator, rows * cols), cols);
    project(&mut frame, &mut generator, monitor)?;
    Patterns::new(frame.to_samples(len).values, len, None).map(AnalysisOperator::new)
}

/// The dimension that the frame spans, if it has enough rows to.
fn dimension(rows: usize, len: usize, remove_mean: bool) -> Result<usize> {
    let cols = len.saturating_sub(usize::from(remove_mean));
    ensure!(cols > 0, "nothing is left of signals of {len} samples");
    ensure!(
        rows >= cols,
        "a tight frame for signals of {len} samples needs at least {cols} rows, not {rows}"
    );
    ensure!(
        rows <= MOST_ROWS,
        "an operator can be learned with up to {MOST_ROWS} rows, not {rows}"
    );
    Ok(cols)
}

/// Refines a given frame. It may as well be a poor one, so it is also annealed afresh.
fn improve(trainer: &mut Trainer, frame: &mut Frame, steps: usize) -> Result<()> {
    let (mut refined, mut annealed) = (frame.clone(), frame.clone());
    anneal(trainer, &mut refined, WARM, steps)?;
    anneal(trainer, &mut annealed, HOT, steps)?;
    let Trainer {
        objective,
        generator,
        ..
    } = trainer;
    objective.draw(16 * batch_size(frame), generator)?;
    // Each must be clearly better to replace the last, so that rows keep their order if they can.
    for (candidate, margin) in [(refined, 0.0), (annealed, 1e-3)] {
        if objective.l1(&candidate)? < (1.0 - margin) * objective.l1(frame)? {
            *frame = candidate;
        }
    }
    Ok(())
}
