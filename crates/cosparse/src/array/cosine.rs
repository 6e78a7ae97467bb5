//! The cosine transform of small patches, as a matrix, and its frequencies.

use std::f64::consts::PI;

use super::{Shape, point};

/// The orthonormal cosine transform of a line, as a row-major matrix.
pub fn cosine_line(len: usize) -> Vec<f64> {
    let waves: Vec<f64> = (0..4 * len)
        .map(|i| (2.0 / len as f64).sqrt() * (PI * i as f64 / (2 * len) as f64).cos())
        .collect();
    let mut rows = vec![(len as f64).sqrt().recip(); len];
    for k in 1..len {
        rows.extend((0..len).map(|i| waves[k * (2 * i + 1) % (4 * len)]));
    }
    rows
}

/// The same for patches.
pub fn cosine_rows(side: Shape) -> Vec<f64> {
    separable(side, cosine_line)
}

/// A coefficient's frequency along each axis, as a share of the highest.
pub fn frequency(shape: Shape, coefficient: usize) -> [f64; 3] {
    let k = point(shape, coefficient);
    std::array::from_fn(|axis| k[axis] as f64 / shape[axis] as f64)
}

/// A frequency's distance from zero.
pub fn radius(frequency: [f64; 3]) -> f64 {
    frequency.iter().map(|f| f * f).sum::<f64>().sqrt()
}

/// The transform of patches that applies the square matrix `line(len)` along each axis.
pub fn separable(side: Shape, line: impl Fn(usize) -> Vec<f64>) -> Vec<f64> {
    side.iter().fold(vec![1.0], |outer, &len| {
        let (inner, mut rows) = (line(len), Vec::with_capacity(outer.len() * len * len));
        for row in outer.chunks_exact(outer.len().isqrt()) {
            for entries in inner.chunks_exact(len) {
                for factor in row {
                    rows.extend(entries.iter().map(|entry| factor * entry));
                }
            }
        }
        rows
    })
}
