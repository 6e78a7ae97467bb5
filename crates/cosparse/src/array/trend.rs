//! A linear trend, which may dwarf the detail that rides on it.

use super::{Stack, size};

/// A trend dwarfs the detail if it leaves less than this share of the variance.
const DWARFED: f64 = 1e-3;

/// Each plane less the linear function that fits it best, if that dwarfs the rest in every one.
pub fn without_trend(block: &Stack<f64>) -> Option<Stack<f64>> {
    let (shape, len) = (block.shape, size(block.shape) as f64);
    let offset = |axis: usize, index: usize| index as f64 - (shape[axis] - 1) as f64 / 2.0;
    let offsets = |line: usize, x: usize| {
        [
            offset(0, line / shape[1]),
            offset(1, line % shape[1]),
            offset(2, x),
        ]
    };
    // The sum of the squared offsets along each axis.
    let norms =
        shape.map(|side| (len * (side as f64 * side as f64 - 1.0) / 12.0).max(f64::MIN_POSITIVE));
    let fit = |plane: &[f64]| {
        let unit = plane.iter().fold(f64::MIN_POSITIVE, |most, value| {
            most.max((value - plane[0]).abs())
        });
        let (mut sum, mut squares, mut products) = (0.0, 0.0, [0.0; 3]);
        for (line, values) in plane.chunks(shape[2]).enumerate() {
            for (x, value) in values
                .iter()
                .map(|value| (value - plane[0]) / unit)
                .enumerate()
            {
                (sum, squares) = (sum + value, squares + value * value);
                products =
                    std::array::from_fn(|axis| products[axis] + value * offsets(line, x)[axis]);
            }
        }
        let explained: f64 = (0..3)
            .map(|axis| products[axis].powi(2) / norms[axis])
            .sum();
        (explained >= (1.0 - DWARFED) * (squares - sum * sum / len))
            .then(|| [0, 1, 2].map(|axis| unit * (products[axis] / norms[axis])))
    };
    let slopes: Vec<[f64; 3]> = block.planes().map(fit).collect::<Option<_>>()?;
    let mut rest = block.clone();
    for (plane, slopes) in rest.planes_mut().zip(slopes) {
        for (line, values) in plane.chunks_mut(shape[2]).enumerate() {
            for (x, value) in values.iter_mut().enumerate() {
                *value -= (0..3)
                    .map(|axis| slopes[axis] * offsets(line, x)[axis])
                    .sum::<f64>();
            }
        }
    }
    Some(rest)
}
