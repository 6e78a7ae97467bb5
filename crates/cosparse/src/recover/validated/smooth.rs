//! Estimates that know no grid, for a local basis and measurements that leave gaps.
//!
//! A wavelet that falls between samples is barely measured, so its coefficient is a guess, and heavy
//! tails read a peak's few samples as spikes. Priors that treat every place alike do not.

use super::blend::participation;
use super::split::Split;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, norm, scale};
use crate::operator::{Adjoint, Gradient, Scaled, Stack, spectral_norm};
use crate::recover::task::Task;
use crate::solver::bayes::Covariance;
use crate::{Monitor, Operator, Result, Scalar};

/// The weight of the gradient against the data: so little that they are as good as met.
const STIFFNESS: f64 = 1e-3;
const PROBED_ROWS: usize = 5;
/// With fewer measurements, too few can be held out to judge these estimates by.
const FEWEST_ROWS: usize = 20;

/// The signal's own operator, and the basis in which the task sees it.
#[derive(Clone, Copy)]
pub struct Signal<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    pub basis: &'a dyn Operator<T>,
}

impl<T: Scalar> Signal<'_, T> {
    /// Whether some of it is not measured, and most measurements see only a few coefficients.
    pub fn has_gaps(&self, task: &Task<T>) -> Result<bool> {
        let (m, n) = (self.a.rows(), self.a.cols());
        if m < FEWEST_ROWS || task.bands.iter().all(|&band| band == 0) {
            return Ok(false);
        }
        let mut seen = vec![T::zero(); n];
        let mut probe: Vec<T> = gaussian(&mut generator(5), m);
        scale(&mut probe, 1.0 / task.units.gain);
        self.a.adjoint(&probe, &mut seen)?;
        let faint = 1e-4 * norm(&seen) / (n as f64).sqrt();
        let unseen = seen.iter().filter(|x| x.modulus().real_f64() < faint);
        if 50 * unseen.count() < n {
            return Ok(false);
        }
        let (mut row, mut local) = (vec![T::zero(); task.a.cols()], 0);
        for k in 0..PROBED_ROWS {
            probe.fill(T::zero());
            probe[(2 * k + 1) * m / (2 * PROBED_ROWS)] = T::of(1.0 / task.units.gain);
            task.a.adjoint(&probe, &mut row)?;
            local += usize::from(8.0 * participation(&row) < row.len() as f64);
        }
        Ok(2 * local > PROBED_ROWS)
    }
}

/// The alternatives to the task's basis: the same problem in cosines, and interpolation.
pub struct Alternatives<'a, T: Scalar> {
    pub signal: Signal<'a, T>,
    pub cosines: &'a dyn Operator<T>,
    pub task: Task<'a, T>,
}

impl<T: Scalar> Alternatives<'_, T> {
    /// The basis's coefficients of a blend: this `share` of the signal with these amounts of the
    /// cosines, and the rest the interpolation of `y`.
    pub fn blend(&self, y: &[T], amounts: &[T], share: f64) -> Result<Vec<T>> {
        let whole = Split::new(self.signal.a, y, &vec![true; y.len()])?;
        let mut signal = self.interpolate(&whole, amounts)?;
        scale(&mut signal, 1.0 - share);
        add_scaled(&mut signal, T::of(share), &self.synthesise(amounts)?);
        let mut coefficients = vec![T::zero(); self.signal.basis.rows()];
        self.signal.basis.apply(&signal, &mut coefficients)?;
        Ok(coefficients)
    }

    /// The signal with these amounts of the cosines.
    fn synthesise(&self, amounts: &[T]) -> Result<Vec<T>> {
        let mut signal = vec![T::zero(); amounts.len()];
        self.cosines.adjoint(amounts, &mut signal)?;
        Ok(signal)
    }

    /// The interpolation of a split's measurements, found from those amounts, in the task's units.
    pub fn interpolate(&self, split: &Split<T>, amounts: &[T]) -> Result<Vec<T>> {
        let (mut signal, gain) = (self.synthesise(amounts)?, self.task.units.gain);
        scale(&mut signal, 1.0 / gain);
        let shape = self.cosines.input_shape();
        interpolate(split, shape, &mut signal, self.task.monitor)?;
        scale(&mut signal, gain);
        Ok(signal)
    }
}

/// Moves a `signal` with this shape to the one with the least gradient that explains the split's
/// measurements. Between the samples of a line, that is linear interpolation.
fn interpolate<T: Scalar>(
    split: &Split<T>,
    shape: &[usize],
    signal: &mut [T],
    monitor: &dyn Monitor,
) -> Result<()> {
    let size = spectral_norm(split.a.as_ref())?;
    if size == 0.0 {
        return Ok(());
    }
    let both = Stack::<T>::new(vec![
        Box::new(Scaled::new(T::of(1.0 / size), split.a.as_ref())?),
        Box::new(Scaled::new(T::of(STIFFNESS.sqrt()), Gradient::new(shape)?)?),
    ])?;
    let mut misfit = vec![T::zero(); both.rows()];
    both.apply(signal, &mut misfit)?;
    scale(&mut misfit, -1.0);
    add_scaled(&mut misfit[..split.y.len()], T::of(1.0 / size), &split.y);
    let [mut side, mut step] = [(); 2].map(|()| vec![T::zero(); signal.len()]);
    both.adjoint(&misfit, &mut side)?;
    drop(misfit);
    // The normal equations are a covariance, of the adjoint.
    let normal = Covariance {
        a: &Adjoint(&both),
        variances: &vec![T::Real::of(1.0); both.rows()],
        noise: 0.0,
        preconditioner: None,
        monitor,
    };
    normal.solve_afresh(&side, &mut step, 1e-3, 100)?;
    add_scaled(signal, T::one(), &step);
    Ok(())
}
