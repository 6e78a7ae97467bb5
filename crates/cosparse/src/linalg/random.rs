//! Seeded random numbers, the same on every platform.

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use super::Scalar;

/// The generator behind every `seed`.
pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;

/// The generator for a seed.
pub fn generator(seed: u64) -> Generator {
    Generator::seed_from_u64(seed)
}

/// Independent Gaussian entries with `E|x|² = 1`; circular if complex.
pub fn gaussian<T: Scalar>(generator: &mut Generator, len: usize) -> Vec<T> {
    let deviation = if T::IS_COMPLEX { 0.5f64.sqrt() } else { 1.0 };
    let mut values = vec![T::zero(); len];
    for part in super::vector::parts_mut(&mut values) {
        let draw: f64 = StandardNormal.sample(generator);
        *part = T::Real::of(deviation * draw);
    }
    values
}
