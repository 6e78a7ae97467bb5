//! Finds the patches of an image that are most like a given one.

pub(super) const SIDE: usize = 8;
pub(super) const LEN: usize = SIDE * SIDE;
/// The most patches in a group.
pub(super) const GROUP: usize = 16;
/// The side of the square of positions that is searched.
const WINDOW: usize = 40;
pub(super) const REACH: usize = WINDOW / 2;

/// A patch's top row and left column.
pub(super) type Corner = (usize, usize);

/// An estimate of the clean image, in a frame of infinities that nothing matches.
pub(super) struct Guide {
    values: Vec<f32>,
    pub width: usize,
}

impl Guide {
    /// The image must be at least two patches wide and high.
    pub fn new(noisy: &[f32], noise: &[f32], width: usize) -> Self {
        let mut values = vec![f32::INFINITY; (noisy.len() / width + WINDOW) * (width + WINDOW)];
        let lines = values[REACH * (width + WINDOW + 1)..].chunks_mut(width + WINDOW);
        for (line, (noisy, noise)) in lines.zip(noisy.chunks(width).zip(noise.chunks(width))) {
            line.iter_mut()
                .zip(noisy.iter().zip(noise))
                .for_each(|(value, (noisy, noise))| *value = noisy - noise);
        }
        Self { values, width }
    }

    /// A line of a patch.
    #[inline(always)]
    pub fn line(&self, y: usize, x: usize) -> &[f32; SIDE] {
        self.framed(y + REACH, x + REACH)
    }

    /// The pixels from a position on, measured from the frame's corner.
    #[inline(always)]
    fn framed<const N: usize>(&self, y: usize, x: usize) -> &[f32; N] {
        self.values[y * (self.width + WINDOW) + x..]
            .first_chunk()
            .expect("the frame is as wide as the search")
    }

    /// The closest patches, from the patch itself on, each with its mean squared difference.
    #[inline(always)]
    pub fn best_matches(&self, (top, left): Corner, keys: &mut Vec<u64>) -> [(Corner, f32); GROUP] {
        let mut distances = self.distances(top, left);
        // The bits of floats that are not negative are in the same order as the floats.
        let mut minima = [u32::MAX; WINDOW];
        for row in &distances {
            minima = std::array::from_fn(|i| minima[i].min(row[i].to_bits()));
        }
        // A group's worth of columns have a patch this close, which spares sorting the others.
        let bound = *minima.select_nth_unstable(GROUP - 1).1;
        distances[REACH][REACH] = f32::INFINITY;
        keys.clear();
        for (eighth, run) in distances
            .as_flattened()
            .as_chunks::<8>()
            .0
            .iter()
            .enumerate()
        {
            if run
                .iter()
                .fold(false, |any, distance| any | (distance.to_bits() <= bound))
            {
                let close = (8 * eighth as u64..)
                    .zip(run)
                    .filter(|(_, distance)| distance.to_bits() <= bound);
                keys.extend(
                    close.map(|(place, distance)| u64::from(distance.to_bits()) << 32 | place),
                );
            }
        }
        keys.select_nth_unstable(GROUP - 2);
        keys[..GROUP - 1].sort_unstable();
        let decode = |key: u64| {
            let (place, distance) = (key as u32 as usize, f32::from_bits((key >> 32) as u32));
            (
                (top + place / WINDOW - REACH, left + place % WINDOW - REACH),
                distance / LEN as f32,
            )
        };
        std::array::from_fn(|member| {
            if member == 0 {
                ((top, left), 0.0)
            } else {
                decode(keys[member - 1])
            }
        })
    }

    /// Squared distances from the patch at a corner to those in the window around it.
    #[inline(always)]
    fn distances(&self, top: usize, left: usize) -> [[f32; WINDOW]; WINDOW] {
        let mut distances = [[0.0; WINDOW]; WINDOW];
        for (down, distances) in distances.iter_mut().enumerate() {
            let mut sums = [0.0; WINDOW];
            for i in 0..SIDE {
                let own = self.line(top + i, left);
                let others: &[f32; WINDOW + SIDE - 1] = self.framed(top + down + i, left);
                for j in 0..SIDE {
                    for across in 0..WINDOW {
                        let difference = others[j + across] - own[j];
                        sums[across] += difference * difference;
                    }
                }
            }
            *distances = sums;
        }
        distances
    }
}
