//! Finds the cubes of a volume that are most like a given one.

use crate::array::{Shape, point, size};

pub(super) const SIDE: usize = 4;
pub(super) const LEN: usize = SIDE.pow(3);
/// The most cubes in a group.
pub(super) const GROUP: usize = 32;
/// The box of positions that is searched, and how far it reaches back. Its lines fill a register.
const WINDOW: Shape = [13, 13, 16];
pub(super) const REACH: Shape = [6, 6, 8];

/// An estimate of the clean volume, in a frame of infinities that nothing matches.
pub(super) struct Guide {
    values: Vec<f32>,
    framed: Shape,
}

impl Guide {
    pub fn new(clean: &[f32], shape: Shape) -> Self {
        let framed: Shape = std::array::from_fn(|axis| shape[axis] + WINDOW[axis]);
        let mut values = vec![f32::INFINITY; size(framed)];
        for (index, line) in clean.chunks_exact(shape[2]).enumerate() {
            let (z, y) = (index / shape[1] + REACH[0], index % shape[1] + REACH[1]);
            values[(z * framed[1] + y) * framed[2] + REACH[2]..][..shape[2]].copy_from_slice(line);
        }
        Self { values, framed }
    }

    /// The samples from a position on, measured from the frame's corner.
    #[inline(always)]
    fn line<const N: usize>(&self, [z, y, x]: Shape) -> &[f32; N] {
        self.values[(z * self.framed[1] + y) * self.framed[2] + x..]
            .first_chunk()
            .expect("the frame is as wide as the search")
    }

    /// The corners of the closest cubes, from the cube itself on, each with its mean squared difference.
    #[inline(always)]
    pub fn best_matches(&self, corner: Shape) -> Vec<(Shape, f32)> {
        let mut distances = self.distances(corner);
        distances[REACH[0] * WINDOW[1] + REACH[1]][REACH[2]] = f32::INFINITY;
        // The bits of floats that are not negative are in the same order as the floats.
        let least = |line: &[f32; WINDOW[2]]| line.iter().fold(u32::MAX, |a, b| a.min(b.to_bits()));
        let minima: [u32; WINDOW[0] * WINDOW[1]] = std::array::from_fn(|i| least(&distances[i]));
        // A group's worth of lines have a cube this close, which spares sorting the others.
        let bound = (*minima.clone().select_nth_unstable(GROUP).1).min(f32::MAX.to_bits());
        let mut keys = Vec::with_capacity(4 * GROUP);
        for (index, line) in distances.iter().enumerate() {
            if minima[index] <= bound {
                let places = (index * WINDOW[2]..).zip(line.map(f32::to_bits));
                let close = places.filter(|&(_, bits)| bits <= bound);
                keys.extend(close.map(|(place, bits)| u64::from(bits) << 32 | place as u64));
            }
        }
        if keys.len() >= GROUP {
            keys.select_nth_unstable(GROUP - 1);
            keys.truncate(GROUP - 1);
        }
        keys.sort_unstable();
        let decode = |key: u64| {
            let place = point(WINDOW, key as u32 as usize);
            (
                std::array::from_fn(|axis| corner[axis] + place[axis] - REACH[axis]),
                f32::from_bits((key >> 32) as u32) / LEN as f32,
            )
        };
        let itself = std::iter::once((corner, 0.0));
        itself.chain(keys.into_iter().map(decode)).collect()
    }

    /// Squared distances from the cube at a corner to those in the window around it.
    #[inline(always)]
    fn distances(&self, [z, y, x]: Shape) -> [[f32; WINDOW[2]]; WINDOW[0] * WINDOW[1]] {
        let mut distances = [[0.0; WINDOW[2]]; WINDOW[0] * WINDOW[1]];
        for (i, j) in (0..SIDE * SIDE).map(|line| (line / SIDE, line % SIDE)) {
            let own: [f32; SIDE] = *self.line([z + REACH[0] + i, y + REACH[1] + j, x + REACH[2]]);
            for (deeper, slab) in distances.chunks_exact_mut(WINDOW[1]).enumerate() {
                for (down, sums) in slab.iter_mut().enumerate() {
                    let others: &[f32; WINDOW[2] + SIDE - 1] =
                        self.line([z + deeper + i, y + down + j, x]);
                    let mut total = *sums;
                    for (k, own) in own.into_iter().enumerate() {
                        for (across, total) in total.iter_mut().enumerate() {
                            let difference = others[k + across] - own;
                            *total += difference * difference;
                        }
                    }
                    *sums = total;
                }
            }
        }
        distances
    }
}
