//! The posterior of any problem: expectation propagation, by the algebra that costs least.
//!
//! Where products with `A` are much cheaper than a factorisation, the first rounds pool each band's
//! variances, which is enough on incoherent columns. Otherwise each entry gets its own: exactly, or
//! by simulation if that is cheaper.

use super::task::{Outcome, Task};
use super::{start, steps};
use crate::operator::{Repeated, Scaled};
use crate::solver::Run;
use crate::solver::bayes::algebra::{Algebra, Factored, Iterative, PROBES, Plan, Related, System};
use crate::solver::bayes::effects::{self, Selection};
use crate::solver::bayes::{BATCH, Likeness, Propagation, Rounds, Start, activity, sampling};
use crate::{Result, Scalar, Status};

/// The most rounds of a fit, unless the caller says otherwise.
pub const MOST_ROUNDS: usize = 300;
/// Pooled rounds are tried where an exact one costs so many steps of conjugate gradients, and this much.
const WORTH_POOLING: (f64, f64) = (12.0, 1e9);
/// The same cost, once the matrix has been reduced, and the most rounds then.
const WORTH_POOLING_REDUCED: (f64, usize) = (3e7, 20);
/// The pooled round after which the columns are first compared, and the correlation that ends them.
const COHERENCE: (usize, f64) = (4, 0.5);
/// The evidence that noise must gain in a square system, to be as credible as none.
const LOG_ODDS_AGAINST_NOISE: f64 = 2.0;
/// An exact round may cost this many times a simulated one, since it is the more accurate.
const EXACT_WORTH: f64 = 1.25;

/// The rounds so far, and where they stand.
pub struct Inference<'t, T: Scalar> {
    task: &'t Task<'t, T>,
    pub state: Propagation<T::Wide>,
    pub run: Run,
}

pub fn solve<T: Scalar>(task: &Task<T>) -> Result<Outcome<T::Wide>> {
    let with_steps = steps::are_plausible(task)?;
    let plan = Plan::new(
        (task.a, task.signals()),
        task.units,
        with_steps,
        task.monitor,
    )?;
    let (start, least_noise) = start::first(task, plan.operator())?;
    let limited = |max_iter: usize| Task {
        max_iter,
        given: task.given.clone(),
        ..*task
    };
    // Noise that is hard to tell from the signal can drift for ever, and must leave rounds for another fit.
    let spared = if least_noise.is_some() {
        task.max_iter / 2
    } else {
        0
    };
    let outcome = fit(
        &limited(task.max_iter - spared),
        &plan,
        start.clone(),
        with_steps,
    )?;
    let (Outcome { posterior, run, .. }, count) = (&outcome, task.y.len().min(task.bands.len()));
    if run.status == Status::Cancelled
        || run.iterations == task.max_iter
        || posterior.is_exact(T::PRECISION)
    {
        return Ok(outcome);
    }
    // What cannot be told from the signal is taken to be signal, which stays close to the data.
    let is_shown = |least: f64| {
        run.status == Status::Converged
            && (posterior.noise < 2.0 * least
                || posterior.beliefs.show_noise(posterior.noise, count))
    };
    let quiet = |least: f64| Start {
        noise: start.noise.fixed_at(least),
        ..start.clone()
    };
    let again = start::at_sparse_fit(task, &start)?
        .or_else(|| least_noise.filter(|&least| !is_shown(least)).map(quiet));
    // A square system can also fit its data exactly, and does so unless noise is clearly likelier.
    let rival = outcome.evidence.filter(|_| again.is_none());
    let Some(start) = again.or_else(|| rival.map(|_| quiet(0.0))) else {
        return Ok(outcome);
    };
    let mut second = fit(
        &limited(task.max_iter - run.iterations),
        &plan,
        start,
        false,
    )?;
    let is_likely = |rival: f64| {
        second.run.status == Status::Converged
            && second
                .evidence
                .is_some_and(|own| own > rival - LOG_ODDS_AGAINST_NOISE)
    };
    if second.run.status != Status::Cancelled && !rival.is_none_or(is_likely) {
        return Ok(outcome);
    }
    second.run.iterations += run.iterations;
    Ok(second)
}

fn fit<T: Scalar>(
    task: &Task<T>,
    plan: &Plan<T>,
    start: Start,
    with_steps: bool,
) -> Result<Outcome<T::Wide>> {
    let mut inference = Inference::new(task, start.clone());
    let affordable = if task.is_rough {
        f64::INFINITY
    } else {
        plan.exact / plan.step
    };
    if affordable.is_infinite() || (affordable > WORTH_POOLING.0 && plan.exact > WORTH_POOLING.1) {
        let scaled = Scaled::new(
            T::of(1.0 / task.units.gain),
            Repeated::new(plan.operator(), task.y),
        )?;
        let mut algebra = plan.iterative(&scaled, task.y, task.bands, task.monitor)?;
        let (status, is_coherent) =
            inference.pool(&mut algebra, affordable, start.beliefs.bands() > 1)?;
        let is_exact_dear = EXACT_WORTH * ((PROBES + 1) * (algebra.steps + 3)) as f64 <= affordable;
        // A basis's coherence lies mostly between its bands, which have variances of their own.
        let is_settled = !is_coherent && (!inference.state.wanders() || is_exact_dear);
        let is_enough = status == Status::Converged
            && (is_settled || (is_exact_dear && start.beliefs.bands() > 1));
        if is_enough
            || task.is_rough
            || status == Status::Cancelled
            || inference.run.iterations == task.max_iter
        {
            return inference.conclude_iterative(&mut algebra, "message_passing");
        }
        if is_coherent || status == Status::Stalled {
            // Pooled rounds on like columns lead into a poor mode.
            inference.state = Propagation::new(task.bands, start.clone());
        }
        if is_exact_dear {
            algebra.separate();
            inference.finish(&mut algebra)?;
            return inference.conclude_iterative(&mut algebra, "expectation_propagation");
        }
    }
    let y = task.units.measurements(task.y);
    if let Some(mut algebra) = plan.precision(&y, task.monitor)? {
        inference.finish_exactly(&mut algebra, with_steps)?;
        let lacks_digits = algebra.is_strained && !inference.state.posterior.is_exact(T::PRECISION);
        if !(lacks_digits && plan.covariance.is_finite()) {
            return inference.conclude(&mut algebra, with_steps);
        }
    }
    let mut algebra = System::of(plan.operator(), task.y, task.units, task.monitor)?;
    inference.state.noise.bound(algebra.weak_power());
    let is_fresh = inference.run.iterations == 0 && start.beliefs.bands() == 1;
    if is_fresh && plan.covariance > WORTH_POOLING_REDUCED.0 && algebra.is_well_conditioned() {
        algebra.pooling = Some(vec![1.0; task.bands.len()]);
        if inference.rounds(&mut algebra, WORTH_POOLING_REDUCED.1)? == Status::Stalled {
            inference.state = Propagation::new(task.bands, start);
        }
        algebra.pooling = None;
    }
    inference.finish_exactly(&mut algebra, with_steps)?;
    inference.conclude(&mut algebra, with_steps)
}

impl<'t, T: Scalar> Inference<'t, T> {
    pub fn new(task: &'t Task<'t, T>, start: Start) -> Self {
        Self {
            task,
            state: Propagation::new(task.bands, start),
            run: Run::idle(Status::IterationLimit),
        }
    }

    pub fn rounds(&mut self, algebra: &mut dyn Algebra<T::Wide>, count: usize) -> Result<Status> {
        let rounds = &mut Rounds(&mut self.state, algebra);
        self.run
            .resume(rounds, count, self.task.max_iter, self.task.monitor)
    }

    /// Goes on to the end, with an algebra that takes over.
    pub fn finish(&mut self, algebra: &mut dyn Algebra<T::Wide>) -> Result<()> {
        if self.run.status != Status::Cancelled {
            self.state.resume(false);
            self.rounds(algebra, self.task.max_iter)?;
        }
        Ok(())
    }

    /// The same, with released sites if they reach a fixed point. Where columns are known to be
    /// `alike`, they are released only from the fixed point of held ones.
    fn finish_exactly(&mut self, algebra: &mut dyn Algebra<T::Wide>, alike: bool) -> Result<()> {
        if alike || !self.release(algebra)? {
            self.finish(algebra)?;
        }
        let is_open = !self.state.wanders() && !self.state.posterior.is_exact(T::PRECISION);
        if alike && is_open && self.run.status == Status::Converged {
            self.release(algebra)?;
        }
        Ok(())
    }

    /// Whether released sites have not failed. If they have, all stays as it was.
    fn release(&mut self, algebra: &mut dyn Algebra<T::Wide>) -> Result<bool> {
        let status = self.run.status;
        if status == Status::Cancelled
            || self.rounds(algebra, self.state.gaussian_rounds)? == Status::Cancelled
        {
            return Ok(true);
        }
        let before = self.state.clone();
        self.state.resume(true);
        let ending = self.rounds(algebra, self.task.max_iter)?;
        let fails = ending == Status::Stalled
            || (ending, status) == (Status::IterationLimit, Status::Converged);
        if fails {
            (self.state, self.run.status) = (before, status);
        }
        Ok(!fails)
    }

    /// Takes pooled rounds while their solves are `affordable`, and the columns are incoherent unless it
    /// `persists`. Returns how they ended, and whether the columns are coherent.
    fn pool(
        &mut self,
        algebra: &mut Iterative<T>,
        affordable: f64,
        persists: bool,
    ) -> Result<(Status, bool)> {
        self.state.rescale(algebra.pooling().unwrap_or_default());
        let first_look = self.state.gaussian_rounds + COHERENCE.0;
        loop {
            let status = self.rounds(algebra, 1)?;
            let is_over =
                status != Status::IterationLimit || self.run.iterations == self.task.max_iter;
            if status == Status::Cancelled || 2.0 * algebra.steps as f64 > affordable {
                return Ok((
                    if status == Status::Converged {
                        Status::IterationLimit
                    } else {
                        status
                    },
                    false,
                ));
            }
            let Propagation {
                sites,
                readings,
                posterior,
                ..
            } = &self.state;
            let looks = (status == Status::Converged
                || (self.run.iterations == first_look && !persists))
                && !self.task.is_rough;
            let coherence = looks.then(|| {
                algebra.coherence(
                    &sites.variances,
                    posterior.noise,
                    readings,
                    &posterior.variance,
                )
            });
            let is_coherent = coherence
                .transpose()?
                .is_some_and(|coherence| coherence > COHERENCE.1);
            if is_over || is_coherent {
                return Ok((status, is_coherent));
            }
        }
    }

    /// Gives the calm and the busy places of each large band their own priors, if there is any such.
    fn split_bands(&mut self) -> bool {
        let Propagation {
            bands, posterior, ..
        } = &mut self.state;
        let goes_on = self.run.status == Status::Converged
            && self.run.iterations < self.task.max_iter
            && self.task.sharing.is_none()
            && !self.task.is_rough;
        let finer =
            goes_on.then(|| activity::refine(bands, &posterior.mean, self.task.a.input_shape()));
        let Some((finer, parents)) = finer.flatten() else {
            return false;
        };
        (*bands, posterior.beliefs) = (finer, posterior.beliefs.split(&parents));
        true
    }

    fn conclude_iterative(
        mut self,
        algebra: &mut Iterative<T>,
        method: &'static str,
    ) -> Result<Outcome<T::Wide>> {
        let mut outcome = self.outcome(method, false);
        if self.split_bands() {
            algebra.regroup(&self.state.bands);
            self.finish(algebra)?;
            outcome.take_if_converged(self.outcome(method, false));
        }
        if outcome.run.status != Status::Cancelled {
            let (sites, noise) = (&self.state.sites.variances, outcome.posterior.noise);
            algebra.fit(&mut outcome.posterior.mean, sites, noise)?;
            outcome.errors = self.errors(algebra)?;
            if self.task.sharing.is_none() && !outcome.selection.inclusion.is_empty() {
                // Pooled sites do not tell the entries apart, but the posteriors do.
                let Propagation {
                    posterior,
                    readings,
                    ..
                } = &self.state;
                let shares = posterior
                    .variance
                    .iter()
                    .zip(readings)
                    .map(|(v, (_, c))| v / c);
                if let Some(most) = algebra.most_compared() {
                    let likeness =
                        Likeness::new(algebra, shares.collect(), most, self.task.monitor)?;
                    self.select(&mut outcome, &likeness, algebra)?;
                }
            }
        }
        Ok(outcome)
    }

    /// Goes on from a fixed point with all that needs an exact algebra.
    fn conclude(
        mut self,
        algebra: &mut dyn Factored<T::Wide>,
        with_steps: bool,
    ) -> Result<Outcome<T::Wide>> {
        let (task, method) = (self.task, "expectation_propagation");
        let mut outcome = self.outcome(method, true);
        if self.split_bands() {
            self.finish_exactly(algebra, with_steps)?;
            outcome.take_if_converged(self.outcome(method, true));
        }
        if self.state.readings.is_empty() || self.run.status == Status::Cancelled {
            return Ok(outcome);
        }
        outcome.errors = self.errors(algebra)?;
        let is_open = with_steps
            && !outcome.posterior.is_exact(T::PRECISION)
            && self.run.iterations < task.max_iter;
        let evidence = is_open.then(|| self.state.evidence());
        let is_square = task.a.rows() == task.a.cols()
            && task.noise.is_learned()
            && !task.expects_noise
            && task.sharing.is_none()
            && task.given.is_none();
        outcome.evidence =
            (is_square && self.state.noise.share() < 0.5).then(|| self.state.settled_evidence());
        // The members of a group stand or fall together, so no other column can take the place of one.
        if task.sharing.is_none_or(|sharing| sharing.is_by_rows()) {
            let (likeness, posterior) = (self.likeness(algebra)?, &mut outcome.posterior);
            if task.signals() == 1
                && sampling::correct(posterior, &self.state, algebra, &likeness, task.monitor)?
            {
                outcome.method = "gibbs_sampling";
            }
            self.select(&mut outcome, &likeness, algebra)?;
        }
        match evidence {
            Some(evidence) => steps::weigh(outcome, evidence, task, algebra),
            None => Ok(outcome),
        }
    }

    fn likeness(&self, algebra: &dyn Related<T::Wide>) -> Result<Likeness> {
        let most = self
            .task
            .a
            .rows()
            .min(self.task.a.cols())
            .div_ceil(2)
            .max(BATCH);
        Likeness::new(algebra, self.state.shares(), most, self.task.monitor)
    }

    fn select(
        &self,
        outcome: &mut Outcome<T::Wide>,
        likeness: &Likeness,
        algebra: &mut dyn Related<T::Wide>,
    ) -> Result<()> {
        let Outcome {
            selection,
            posterior,
            method,
            ..
        } = outcome;
        if selection.inclusion.is_empty() {
            return Ok(());
        }
        effects::share(
            selection,
            (posterior, *method == "gibbs_sampling"),
            (&self.state, likeness),
            algebra,
            self.task.monitor,
        )
    }

    /// Shares the inclusion out among like columns, with an algebra that has taken no round.
    pub fn select_afresh(
        &mut self,
        outcome: &mut Outcome<T::Wide>,
        algebra: &mut dyn Factored<T::Wide>,
    ) -> Result<()> {
        self.state.readings = algebra.cavities(&self.state.sites, &mut self.state.noise)?;
        self.select(outcome, &self.likeness(algebra)?, algebra)
    }

    pub fn errors(&self, algebra: &dyn Algebra<T::Wide>) -> Result<Vec<Vec<T::Wide>>> {
        match self.task.wants_errors {
            true => self.state.errors(algebra),
            false => Ok(Vec::new()),
        }
    }

    pub fn outcome(&self, method: &'static str, is_exact: bool) -> Outcome<T::Wide> {
        let Propagation {
            posterior,
            bands,
            readings,
            ..
        } = &self.state;
        let mut selection = Selection::default();
        if !(self.task.is_rough || readings.is_empty()) {
            selection.inclusion = posterior.beliefs.inclusion(bands, readings);
        }
        Outcome {
            selection,
            posterior: self.state.estimate(is_exact),
            errors: Vec::new(),
            evidence: None,
            method,
            run: self.run,
        }
    }
}
