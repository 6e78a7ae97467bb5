//! A prior's functions of many numbers at once, whose first logarithm and last exponential vectorise.

use super::elementary::{exp, ln};
use super::law::Tails;
use super::{Family, Prior};
use crate::linalg::vectorized;

/// Values that go through each stage together.
const BLOCK: usize = 256;

/// One of a [`Prior`]'s functions of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// [`Prior::pdf`].
    Pdf,
    /// [`Prior::ln_pdf`].
    LnPdf,
    /// [`Prior::cdf`].
    Cdf,
    /// [`Prior::magnitude_cdf`].
    MagnitudeCdf,
    /// [`Prior::magnitude_sf`].
    MagnitudeSf,
    /// [`Prior::magnitude_quantile`].
    MagnitudeQuantile,
    /// [`Prior::magnitude_isf`].
    MagnitudeIsf,
}

impl Prior {
    /// Writes a function of each of `x` to `out`, faster than one by one, and the same to rounding.
    ///
    /// ```
    /// use cosparse::prior::{Family, Function, Prior};
    ///
    /// let (prior, x) = (Prior::new(Family::Frechet, 0.7, 2.0)?, [0.0, 1e-320, 0.3, 1e300]);
    /// let mut densities = [0.0; 4];
    /// prior.evaluate(Function::Pdf, &x, &mut densities);
    /// assert!((0..4).all(|i| (densities[i] - prior.pdf(x[i])).abs() < 1e-14));
    /// # Ok::<(), cosparse::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the slices differ in length.
    pub fn evaluate(&self, function: Function, x: &[f64], out: &mut [f64]) {
        assert_eq!(x.len(), out.len());
        for (x, out) in x.chunks(BLOCK).zip(out.chunks_mut(BLOCK)) {
            match function {
                Function::Pdf => {
                    self.map_points(x, out, Self::ln_pdf_at);
                    exponentiate(out);
                }
                Function::LnPdf => self.map_points(x, out, Self::ln_pdf_at),
                Function::Cdf => self.map_points(x, out, Self::cdf_at),
                Function::MagnitudeCdf => self.map_points(x, out, |prior, x, ln_z| {
                    prior.magnitude_tails(x, ln_z).lower
                }),
                Function::MagnitudeSf => self.map_points(x, out, |prior, x, ln_z| {
                    prior.magnitude_tails(x, ln_z).upper
                }),
                Function::MagnitudeQuantile => self.quantiles(x, out, Tails::from_lower),
                Function::MagnitudeIsf => self.quantiles(x, out, Tails::from_upper),
            }
        }
    }

    /// `value` takes each `x` with its [`Prior::ln_relative`].
    fn map_points(&self, x: &[f64], out: &mut [f64], value: impl Fn(&Self, f64, f64) -> f64) {
        let (scale, logarithms) = (self.scale(), out.iter_mut().zip(x));
        vectorized(
            #[inline(always)]
            move || {
                for (out, x) in logarithms {
                    let z = (x / scale).abs();
                    *out = if z.is_normal() { ln(z) } else { f64::NAN };
                }
            },
        );
        for (out, &x) in out.iter_mut().zip(x) {
            *out = value(
                self,
                x,
                if out.is_nan() {
                    self.ln_relative(x)
                } else {
                    *out
                },
            );
        }
    }

    fn quantiles(&self, levels: &[f64], out: &mut [f64], tails: impl Fn(f64) -> Tails) {
        let pairs = out.iter_mut().zip(levels);
        if self.family() == Family::GeneralizedPareto {
            return pairs.for_each(|(out, &level)| *out = self.magnitude_at(tails(level)));
        }
        pairs.for_each(|(out, &level)| *out = self.ln_magnitude_at(tails(level)));
        exponentiate(out);
    }
}

fn exponentiate(values: &mut [f64]) {
    let mut powers = [0.0; BLOCK];
    let pairs = powers.iter_mut().zip(&*values);
    vectorized(
        #[inline(always)]
        move || pairs.for_each(|(power, &x)| *power = exp::<14>(x)),
    );
    for (x, power) in values.iter_mut().zip(powers) {
        *x = if x.abs() <= 708.0 { power } else { x.exp() };
    }
}
