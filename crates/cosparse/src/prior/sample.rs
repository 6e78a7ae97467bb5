//! Seeded draws from the scalar priors.
//!
//! A magnitude is a power of a gamma variable, of a ratio of two, or of a log-normal one.

use rand::{Rng, RngExt};
use rand_distr::{Exp1, Gamma, StandardNormal};

use super::Prior;
use super::elementary::{exp, ln};
use super::law::Law;
use crate::error::{Result, ensure};
use crate::linalg::random::{Generator, generator};
use crate::linalg::vectorized;
use crate::runtime::parallel;
use crate::runtime::{Monitor, Unwatched, check};

/// The most values that one call draws or lists: 16 GiB of them.
pub const MOST_DRAWS: usize = 1 << 31;
/// Each block of draws has a generator of its own, so that threads cannot change them.
const BLOCK: usize = 4096;
/// Draws whose roots are taken together, in SIMD.
const BATCH: usize = 64;

impl Prior {
    /// `n` independent draws, up to [`MOST_DRAWS`]. With one seed, more draws extend fewer.
    ///
    /// Fails if a draw overflows, which becomes likely as `q` nears 0.01.
    pub fn sample(&self, n: usize, seed: u64) -> Result<Vec<f64>> {
        self.sample_while(n, seed, &Unwatched)
    }

    /// [`Prior::sample`], which is cancelled if the monitor says so.
    pub fn sample_while(&self, n: usize, seed: u64, monitor: &dyn Monitor) -> Result<Vec<f64>> {
        let mut draws = zeros(n)?;
        let job = (draws.as_mut_slice(), seed, monitor);
        match self.law {
            Law::Normal => self.fill(job, |g| Split {
                factor: 1.0,
                exponent: g.sample(StandardNormal),
            }),
            Law::LogGamma { a, .. } => {
                let gamma = GammaSampler::new(a);
                self.fill(job, |g| gamma.draw(g));
            }
            Law::LogBetaPrime { a: 1.0, b, .. } if self.power == 1.0 => self.fill(job, |g| Split {
                factor: (g.sample::<f64, _>(Exp1) / b).exp_m1(),
                exponent: 0.0,
            }),
            Law::LogBetaPrime { a: 1.0, b: 1.0, .. } => self.fill(job, |g| {
                // The odds of a uniform draw, with the digits of both tails.
                let bits = g.next_u64();
                let [below, above] = [bits, !bits].map(|bits| (bits >> 1) as i64 as f64 + 0.5);
                Split {
                    factor: below / above,
                    exponent: 0.0,
                }
            }),
            Law::LogBetaPrime { a, b, .. } => {
                let (top, bottom) = (GammaSampler::new(a), GammaSampler::new(b));
                self.fill(job, |g| top.draw(g).over(bottom.draw(g)));
            }
        }
        check(monitor)?;
        ensure_no_overflow(&draws, self.q())?;
        Ok(draws)
    }

    /// `variable` draws `(|X| / scale)^power`.
    fn fill(
        &self,
        (draws, seed, monitor): (&mut [f64], u64, &dyn Monitor),
        variable: impl Fn(&mut Generator) -> Split + Sync,
    ) {
        let sign_bit = u64::from(self.family().is_signed()) << 63;
        let mut seeds = generator(seed);
        let cost = 20 * draws.len();
        let blocks = draws
            .chunks_mut(BLOCK)
            .map(|block| (block, seeds.next_u64()));
        parallel::for_each(cost, blocks, |(block, seed)| {
            let mut generator = generator(seed);
            let (mut exponents, mut signs) = ([0.0; BATCH], [0; BATCH]);
            let wanted = if check(monitor).is_ok() {
                block
            } else {
                &mut []
            };
            for batch in wanted.chunks_mut(BATCH) {
                for (k, draw) in batch.iter_mut().enumerate() {
                    Split {
                        factor: *draw,
                        exponent: exponents[k],
                    } = variable(&mut generator);
                    signs[k] = generator.next_u64() & sign_bit;
                }
                take_roots(batch, &exponents, self.power);
                for (draw, sign) in batch.iter_mut().zip(signs) {
                    *draw = f64::from_bits((self.scale() * *draw).to_bits() | sign);
                }
            }
        });
    }
}

/// Replaces each factor by the `power`-th root of its [`Split`].
fn take_roots(factors: &mut [f64], exponents: &[f64; BATCH], power: f64) {
    if power == 1.0 && exponents.iter().all(|&exponent| exponent == 0.0) {
        return;
    }
    let inverse = 1.0 / power;
    vectorized(
        #[inline(always)]
        || {
            for (factor, &exponent) in factors.iter_mut().zip(exponents) {
                *factor = Split {
                    factor: *factor,
                    exponent,
                }
                .raised(inverse);
            }
        },
    );
}

/// Room for `n` draws, or an error if there cannot be.
fn zeros(n: usize) -> Result<Vec<f64>> {
    ensure!(
        n <= MOST_DRAWS,
        "at most {MOST_DRAWS} values can be drawn at once, not {n}"
    );
    ensure!(
        Vec::<f64>::new().try_reserve_exact(n).is_ok(),
        "{n} draws do not fit in memory"
    );
    Ok(vec![0.0; n])
}

pub(super) fn ensure_no_overflow(draws: &[f64], q: f64) -> Result<()> {
    ensure!(
        draws
            .iter()
            .fold(true, |finite, draw| finite & draw.is_finite()),
        "a draw overflows double precision: use a smaller scale, or a larger q than {q}"
    );
    Ok(())
}

/// Gamma variables of unit scale.
pub(super) enum GammaSampler {
    Exponential,
    HalfSquaredNormal,
    Direct(Gamma<f64>),
    /// `Gamma(a) = Gamma(a + 1) · exp(-E/a)`, with `E` exponential.
    Boosted(Gamma<f64>, f64),
}

/// The number `factor · exp(exponent)`, since gamma variables of small shape underflow.
#[derive(Clone, Copy)]
pub(super) struct Split {
    factor: f64,
    exponent: f64,
}

impl GammaSampler {
    pub fn new(shape: f64) -> Self {
        let gamma = |shape| Gamma::new(shape, 1.0).expect("shapes are checked to be positive");
        match shape {
            0.5 => Self::HalfSquaredNormal,
            1.0 => Self::Exponential,
            ..1.0 => Self::Boosted(gamma(shape + 1.0), shape),
            _ => Self::Direct(gamma(shape)),
        }
    }

    #[inline]
    pub fn draw(&self, generator: &mut Generator) -> Split {
        let (factor, exponent) = match self {
            Self::Exponential => (generator.sample(Exp1), 0.0),
            Self::HalfSquaredNormal => (
                0.5 * generator.sample::<f64, _>(StandardNormal).powi(2),
                0.0,
            ),
            Self::Direct(gamma) => (generator.sample(gamma), 0.0),
            Self::Boosted(gamma, shape) => (
                generator.sample(gamma),
                -generator.sample::<f64, _>(Exp1) / shape,
            ),
        };
        Split { factor, exponent }
    }
}

impl Split {
    fn over(self, other: Self) -> Self {
        Self {
            factor: self.factor / other.factor,
            exponent: self.exponent - other.exponent,
        }
    }

    /// The number to this power.
    #[inline(always)]
    pub fn raised(self, power: f64) -> f64 {
        // Squaring a square root overflows and underflows as the whole should.
        let half = 0.5 * power * (ln(self.factor) + self.exponent);
        exp::<14>(half.clamp(-400.0, 400.0)).powi(2)
    }
}
