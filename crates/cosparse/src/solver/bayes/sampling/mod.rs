//! Collapsed Gibbs sampling of each entry's variance (after George and McCulloch, 1997).
//!
//! Given the variances, `x` is Gaussian and is integrated out, so a sweep can trade one collinear
//! column for another. Every sample is a ridge estimate, which cannot diverge; their average tends
//! to the posterior mean. Samples are weighed by their evidence, which discounts the first ones,
//! chains that are stuck, and the less likely hypothesis alike.

mod average;
mod chain;
mod hypothesis;
mod panel;
mod sweep;

pub use hypothesis::Hypothesis;

use self::average::{Average, Sample};
use self::chain::Chain;
use super::{Beliefs, Posterior, Start};
use crate::linalg::random::generator;
use crate::runtime::parallel;
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// Sweeps whose samples are pooled and judged together.
const BLOCK: usize = 4;
/// The multiply-adds to spend on a chain, as far as that makes between so many sweeps.
const WORK: usize = 40_000_000;
const SWEEPS: (usize, usize) = (24, 400);
/// Sweeps before a chain that lags may be replaced.
const GRACE: usize = 3 * BLOCK;
/// The evidence that compressible steps must gain, to be as credible as compressible entries.
const LOG_ODDS_AGAINST_STEPS: f64 = 1.0;
/// The sampling variance, relative to the posterior's, beyond which the chains disagree.
const LOOSE_TOLERANCE: f64 = 0.3;

/// A chain, and its samples block by block.
struct Trace<'a, W> {
    chain: Chain<'a, W>,
    open: Average<W>,
    /// Those of the entries, and those of the steps.
    blocks: [Vec<Sample<W>>; 2],
    /// The evidence of its last two blocks, the latest first.
    recent: [f64; 2],
}

/// The state of all chains.
pub struct Sampling<'a, W> {
    traces: Vec<Trace<'a, W>>,
    /// The best prior on the entries so far.
    beliefs: Beliefs,
    cost: usize,
    sweeps: usize,
    /// The sweeps after which it stops, unless the evidence is still rising.
    budget: usize,
    /// How far the evidence of equally good samples strays.
    slack: f64,
    /// The best evidence for the entries, and for the steps.
    best: [f64; 2],
    /// The sweep at which the evidence last rose by more than that.
    last_rise: usize,
}

impl<'a, W: Scalar<Part = f64>> Sampling<'a, W> {
    /// One chain for each start. The first must be of the entries.
    pub fn new(starts: &[(&'a Hypothesis<'a, W>, &Start)]) -> Self {
        let system = starts[0].0.system;
        let cost = (system.rank().pow(2) + 4000) * system.unknowns();
        let trace = |(seed, &(hypothesis, start))| Trace {
            chain: Chain::new(hypothesis, start, seed as u64),
            open: Average::new(),
            blocks: Default::default(),
            recent: [f64::NEG_INFINITY; 2],
        };
        Self {
            traces: starts.iter().enumerate().map(trace).collect(),
            beliefs: starts[0].1.beliefs.clone(),
            cost,
            sweeps: 0,
            budget: (WORK / cost).clamp(SWEEPS.0, SWEEPS.1),
            slack: 2.0 + 0.5 * (system.rank() as f64).sqrt(),
            best: [f64::NEG_INFINITY; 2],
            last_rise: 0,
        }
    }

    /// The most sweeps that it takes.
    pub fn most_sweeps(&self) -> usize {
        (2 * self.budget + 32).next_multiple_of(BLOCK) + 1
    }

    /// The average of the samples, if there are any.
    pub fn posterior(self) -> Option<Posterior<W>> {
        let (mixture, _) = self.average()?;
        Some(Posterior {
            mean: mixture.mean,
            variance: mixture.variance,
            noise: mixture.noise,
            beliefs: self.beliefs,
        })
    }

    /// The probability that the steps are compressible, rather than the entries.
    pub fn share_of_steps(&self) -> f64 {
        let share = 1.0 / (1.0 + (self.best[0] - self.best[1] + LOG_ODDS_AGAINST_STEPS).exp());
        // A rare flare under a hypothesis without a chance must not reach the average.
        if share > 0.99 {
            1.0
        } else if share > 0.01 {
            share
        } else {
            0.0
        }
    }

    /// The average of the samples, and the share of its variance that comes from sampling.
    fn average(&self) -> Option<(Sample<W>, f64)> {
        let (steps, mut whole, mut sampling) = (self.share_of_steps(), Average::new(), 0.0);
        for (kind, weight) in [(0, 1.0 - steps), (1, steps)] {
            let average = |trace: &Trace<W>| {
                let mut average = Average::new();
                for block in &trace.blocks[kind] {
                    let shortfall = 0.5 * (self.best[kind] - block.evidence - self.slack);
                    if shortfall < 5.0 && weight > 0.0 {
                        average.add(block, (-shortfall.max(0.0)).exp());
                    }
                }
                average
            };
            let averages: Vec<_> = self.traces.iter().map(average).collect();
            if let Some((mixture, share)) = Average::merge(&averages) {
                whole.add(&mixture, weight);
                sampling += weight * share;
            }
        }
        Some((whole.mixture?, sampling))
    }

    /// Closes each chain's block, and notes how the evidence has changed.
    fn record(&mut self) {
        let before = self.best[0].max(self.best[1]);
        for trace in &mut self.traces {
            trace.recent = [f64::NEG_INFINITY, trace.recent[0]];
            let block = std::mem::replace(&mut trace.open, Average::new()).mixture;
            let sound = |block: &Sample<W>| {
                (block.evidence + block.variance.iter().sum::<f64>()).is_finite()
            };
            let Some(block) = block.filter(sound) else {
                continue;
            };
            let kind = usize::from(trace.chain.hypothesis.of_steps);
            if kind == 0 && block.evidence > self.best[0] {
                self.beliefs = trace.chain.beliefs.clone();
            }
            (trace.recent[0], self.best[kind]) =
                (block.evidence, self.best[kind].max(block.evidence));
            trace.blocks[kind].push(block);
        }
        if self.best[0].max(self.best[1]) > before + self.slack {
            self.last_rise = self.sweeps;
        }
    }

    /// Replaces the chains that are far behind, and not catching up, by copies of the leader.
    fn replace_stragglers(&mut self) {
        let latest = |k: &usize| self.traces[*k].recent[0];
        let leader = (0..self.traces.len()).max_by(|i, k| latest(i).total_cmp(&latest(k)));
        let leader = leader.unwrap_or(0);
        let lead = latest(&leader);
        for k in 0..self.traces.len() {
            let [now, before] = self.traces[k].recent;
            let foreseen = now + 2.0 * (now - before).max(0.0);
            if now == f64::NEG_INFINITY || foreseen < lead - 3.0 * self.slack {
                let mut chain = self.traces[leader].chain.clone();
                chain.generator = generator((self.sweeps * self.traces.len() + k) as u64);
                (self.traces[k].chain, self.traces[k].recent) = (chain, [lead; 2]);
            }
        }
    }
}

impl<W: Scalar<Part = f64>> Solver for Sampling<'_, W> {
    fn step(&mut self) -> Result<Step> {
        // The first sweep only draws, and a cheap block is not worth several wakings of the threads.
        let count = match self.sweeps > 0 && self.cost < 10_000_000 {
            true => BLOCK,
            false => 1,
        };
        parallel::for_each(count * self.cost, self.traces.iter_mut(), |trace| {
            for _ in 0..count {
                if let Some(sample) = trace.chain.sweep() {
                    trace.open.add(&sample, 1.0);
                }
            }
        });
        self.sweeps += count;
        if self.sweeps == 1 || self.sweeps % BLOCK != 1 {
            return Ok(Step::Continue(None));
        }
        self.record();
        let Some((_, share)) = self.average() else {
            return Ok(Step::Stop(Status::Stalled));
        };
        let steady = (self.sweeps - self.last_rise) / BLOCK;
        let tolerance = 2.0 / self.budget as f64;
        let early = share < tolerance && steady >= 2;
        if early || (self.sweeps > self.budget && steady >= 2) || self.sweeps >= self.most_sweeps()
        {
            return Ok(Step::Stop(match share < LOOSE_TOLERANCE {
                true => Status::Converged,
                false => Status::IterationLimit,
            }));
        }
        if self.sweeps > GRACE {
            self.replace_stragglers();
        }
        Ok(Step::Continue(Some(share)))
    }
}
