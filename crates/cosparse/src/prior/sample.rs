//! Seeded draws from the scalar priors.
//!
//! A magnitude is a power of a gamma variable, of a ratio of two, or of a log-normal one.

use rand::{Rng, RngExt};
use rand_distr::{Exp1, Gamma, StandardNormal};

use super::Prior;
use super::law::Law;
use crate::error::{Result, ensure};
use crate::linalg::parallel;
use crate::linalg::random::{Generator, generator};

/// The most values that one call draws or lists: 16 GiB of them.
pub const MOST_DRAWS: usize = 1 << 31;
/// Each block of draws has a generator of its own, so that threads cannot change them.
const BLOCK: usize = 4096;

impl Prior {
    /// `n` independent draws, up to [`MOST_DRAWS`]. With one seed, more draws extend fewer.
    ///
    /// Fails if a draw overflows, which becomes likely as `q` nears 0.01.
    pub fn sample(&self, n: usize, seed: u64) -> Result<Vec<f64>> {
        let mut draws = zeros(n)?;
        let power = self.power;
        match self.law {
            Law::Normal => self.fill(&mut draws, seed, |g| {
                (g.sample::<f64, _>(StandardNormal) / power).exp()
            }),
            Law::LogGamma { a, .. } => {
                let gamma = GammaSampler::new(a);
                self.fill(&mut draws, seed, |g| gamma.draw(g).root(power));
            }
            Law::LogBetaPrime { a: 1.0, b, .. } if power == 1.0 => {
                self.fill(&mut draws, seed, |g| {
                    (g.sample::<f64, _>(Exp1) / b).exp_m1()
                });
            }
            Law::LogBetaPrime { a, b, .. } => {
                let (top, bottom) = (GammaSampler::new(a), GammaSampler::new(b));
                self.fill(&mut draws, seed, |g| {
                    top.draw(g).over(bottom.draw(g)).root(power)
                });
            }
        }
        ensure_no_overflow(&draws, self.q())?;
        Ok(draws)
    }

    fn fill(&self, draws: &mut [f64], seed: u64, magnitude: impl Fn(&mut Generator) -> f64 + Sync) {
        let sign_bit = u64::from(self.family().is_signed()) << 63;
        let mut seeds = generator(seed);
        let cost = 20 * draws.len();
        let blocks = draws
            .chunks_mut(BLOCK)
            .map(|block| (block, seeds.next_u64()));
        parallel::for_each(cost, blocks, |(block, seed)| {
            let mut generator = generator(seed);
            for draw in block {
                let size = self.scale() * magnitude(&mut generator);
                *draw = f64::from_bits(size.to_bits() | generator.next_u64() & sign_bit);
            }
        });
    }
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

    /// The `power`-th root.
    #[inline]
    pub fn root(self, power: f64) -> f64 {
        let growth = || {
            if self.exponent == 0.0 {
                1.0
            } else {
                (self.exponent / power).exp()
            }
        };
        match power {
            1.0 => self.factor * growth(),
            2.0 => self.factor.sqrt() * growth(),
            _ => ((self.factor.ln() + self.exponent) / power).exp(),
        }
    }
}
