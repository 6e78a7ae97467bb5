//! The posteriors of many entries whose cavities share one variance, by interpolation.
//!
//! The bits of a float are a piecewise linear logarithm, so nodes that are evenly spaced in the
//! bits of `1 + |r|² / c` span any range, and an entry finds its cell with a shift.

use super::mixture::{Cavity, Moments};

/// Bits below the four that divide an octave into cells.
const FRACTION_BITS: u32 = 19;
const ONE: u32 = 1f32.to_bits();

/// One band's histogram of readings.
pub struct Table {
    variance: f64,
    inverse: f64,
    counts: Vec<f64>,
}

impl Table {
    /// An empty histogram for cavities of this variance.
    pub fn new(variance: f64) -> Self {
        Self {
            variance,
            inverse: 1.0 / variance,
            counts: Vec::new(),
        }
    }

    /// The node below a squared reading, and the way from it to the next.
    #[inline(always)]
    fn locate(&self, square: f64) -> (usize, f64) {
        let bits = ((1.0 + square * self.inverse).min(1e37) as f32).to_bits() - ONE;
        let fraction = f64::from(bits & ((1 << FRACTION_BITS) - 1));
        (
            (bits >> FRACTION_BITS) as usize,
            fraction / f64::from(1 << FRACTION_BITS),
        )
    }

    /// Counts a squared reading.
    #[inline(always)]
    pub fn add(&mut self, square: f64) {
        let (node, fraction) = self.locate(square);
        if self.counts.len() < node + 2 {
            self.counts.resize(node + 2, 0.0);
        }
        self.counts[node] += 1.0 - fraction;
        self.counts[node + 1] += fraction;
    }

    /// The nodes that any reading has touched.
    pub fn cavities(&self) -> Vec<Cavity> {
        let touched = (0u32..)
            .zip(&self.counts)
            .filter(|(_, count)| **count > 0.0);
        let cavity = |(node, &count): (u32, &f64)| Cavity {
            square: self.variance
                * (f64::from(f32::from_bits(ONE + (node << FRACTION_BITS))) - 1.0),
            variance: self.variance,
            count,
        };
        touched.map(cavity).collect()
    }

    /// Takes the posteriors of [`Table::cavities`], and returns that of any counted reading.
    pub fn interpolate(self, touched: Vec<Moments>) -> impl Fn(f64) -> Moments {
        let mut touched = touched.into_iter();
        let at_node = |&count: &f64| (count > 0.0).then(|| touched.next()).flatten();
        let nodes: Vec<Moments> = (self.counts.iter().map(at_node))
            .map(Option::unwrap_or_default)
            .collect();
        move |square| {
            let (node, fraction) = self.locate(square);
            let (low, high) = (nodes[node], nodes[node + 1]);
            Moments {
                gain: low.gain + fraction * (high.gain - low.gain),
                variance: low.variance + fraction * (high.variance - low.variance),
            }
        }
    }
}
