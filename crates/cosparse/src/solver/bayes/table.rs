//! The posteriors of many entries, by interpolation between those of a few cavities.
//!
//! The bits of a float are a piecewise linear logarithm, so nodes that are evenly spaced in the bits of
//! `1 + |r|² / c`, and in those of `c`, span any range, and an entry finds its cell with two shifts.

use super::mixture::{Cavity, Moments};

/// Bits below those that divide an octave into cells: sixteen for a reading, and two for a variance.
const FRACTION_BITS: [u32; 2] = [19, 22];
const ONE: u32 = 1f32.to_bits();

/// One band's histogram of cavities.
pub struct Table {
    /// The least variance.
    least: f64,
    /// For each variance and then each sign, the counts along the readings.
    counts: Vec<Vec<f64>>,
}

/// The node below a value of at least one, and the way from it to the next.
#[inline(always)]
fn locate(value: f64, axis: usize) -> (usize, f64) {
    let (bits, cell) = (
        (value.min(1e37) as f32).to_bits().saturating_sub(ONE),
        1 << FRACTION_BITS[axis],
    );
    (
        (bits / cell) as usize,
        f64::from(bits % cell) / f64::from(cell),
    )
}

fn node_value(node: usize, axis: usize) -> f64 {
    f64::from(f32::from_bits(ONE + ((node as u32) << FRACTION_BITS[axis])))
}

impl Table {
    /// An empty histogram for cavities whose variances are at least this.
    pub fn new(least: f64) -> Self {
        Self {
            least,
            counts: Vec::new(),
        }
    }

    /// Visits the rows around a cavity, with the node below it and the weights of that and the next.
    #[inline(always)]
    fn around(least: f64, cavity: Cavity, mut visit: impl FnMut(usize, usize, [f64; 2])) {
        let (node, along) = locate(1.0 + cavity.square / cavity.variance, 0);
        let (level, up) = locate(cavity.variance / least, 1);
        let row = 2 * level + usize::from(cavity.is_negative);
        visit(row, node, [(1.0 - up) * (1.0 - along), (1.0 - up) * along]);
        if up > 0.0 {
            visit(row + 2, node, [up * (1.0 - along), up * along]);
        }
    }

    /// Counts a cavity.
    #[inline(always)]
    pub fn add(&mut self, cavity: Cavity) {
        Self::around(self.least, cavity, |row, node, weights| {
            if self.counts.len() <= row {
                self.counts.resize(row + 1, Vec::new());
            }
            let counts = &mut self.counts[row];
            if counts.len() < node + 2 {
                counts.resize(node + 2, 0.0);
            }
            counts[node] += weights[0];
            counts[node + 1] += weights[1];
        });
    }

    /// The nodes that any cavity has touched.
    pub fn cavities(&self) -> Vec<Cavity> {
        let mut cavities = Vec::new();
        for (row, counts) in self.counts.iter().enumerate() {
            let variance = self.least * node_value(row / 2, 1);
            let touched = counts.iter().enumerate().filter(|(_, count)| **count > 0.0);
            cavities.extend(touched.map(|(node, &count)| Cavity {
                square: variance * (node_value(node, 0) - 1.0),
                is_negative: row % 2 == 1,
                variance,
                count,
                group: 0,
            }));
        }
        cavities
    }

    /// Takes the posteriors of [`Table::cavities`], and returns that of any counted cavity.
    pub fn interpolate(self, touched: Vec<Moments>) -> impl Fn(Cavity) -> Moments {
        let mut touched = touched.into_iter();
        let mut at_node = |&count: &f64| {
            (count > 0.0)
                .then(|| touched.next())
                .flatten()
                .unwrap_or_default()
        };
        let of_row = |counts: &Vec<f64>| Vec::from_iter(counts.iter().map(&mut at_node));
        let nodes = Vec::from_iter(self.counts.iter().map(of_row));
        move |cavity| {
            let mut sum = Moments::default();
            Self::around(self.least, cavity, |row, node, weights| {
                for (at, weight) in nodes[row][node..node + 2].iter().zip(weights) {
                    sum.gain += weight * at.gain;
                    sum.offset += weight * at.offset;
                    sum.variance += weight * at.variance;
                }
            });
            sum
        }
    }
}
