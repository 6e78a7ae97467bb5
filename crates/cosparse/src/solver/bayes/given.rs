//! A prior that the user gives, on the ladder of variances.

use super::mixture::{Ladder, RUNGS, rung_variance};

/// A known prior, as the mixture of Gaussians whose magnitudes are distributed most like its own.
#[derive(Clone)]
pub struct Given(pub(super) Box<Ladder>);

impl Given {
    /// `survival(x)` is the probability of a magnitude above `x`.
    pub fn new(survival: &dyn Fn(f64) -> f64, complex: bool) -> Self {
        let gaussian = |ratio: f64| match complex {
            true => (-ratio).exp(),
            false => statrs::function::erf::erfc((0.5 * ratio).sqrt()),
        };
        // Bin `b` holds the squares between rungs `b - 1` and `b`.
        let masses = |above: &dyn Fn(f64) -> f64| -> Ladder {
            let edge = |b: usize| {
                if b == 0 {
                    1.0
                } else {
                    above(rung_variance(b - 1))
                }
            };
            std::array::from_fn(|b| (edge(b) - edge(b + 1)).max(1e-100))
        };
        let target = masses(&|square| survival(square.sqrt()));
        let components: Vec<Ladder> = (0..RUNGS)
            .map(|k| masses(&|square| gaussian(square / rung_variance(k))))
            .collect();
        let mut weights = target;
        // Expectation maximisation, which here is Richardson-Lucy deconvolution.
        for _ in 0..100 {
            let mut ratios = [0.0; RUNGS];
            for (component, weight) in components.iter().zip(weights) {
                (ratios.iter_mut().zip(component)).for_each(|(sum, mass)| *sum += weight * mass);
            }
            (ratios.iter_mut().zip(target)).for_each(|(fitted, mass)| *fitted = mass / *fitted);
            for (component, weight) in components.iter().zip(&mut weights) {
                *weight = (*weight * crate::linalg::vector::dot(component, &ratios)).max(1e-100);
            }
        }
        Self(Box::new(weights))
    }

    /// A variance that is exceeded too rarely to matter.
    pub(super) fn ceiling(&self) -> f64 {
        let rung = self.0.iter().rposition(|&weight| weight > 1e-12);
        rung_variance(rung.unwrap_or(0))
    }
}
