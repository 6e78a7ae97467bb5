//! Filters groups of similar cubes of a volume together.
//!
//! These are the two stages of BM4D (Maggioni, Katkovnik, Egiazarian and Foi, 2013).

use super::matching::{GROUP, Guide, LEN, REACH, SIDE};
use crate::array::{Shape, cosine_line, cosine_rows};
use crate::linalg::vector::{add_scaled, cast};
use crate::linalg::vectorized;
use crate::model::cascade::aligned::Aligned;
use crate::model::cascade::map::lane_sum;
use crate::model::cascade::product::{Product, Strided, transposed};
use crate::runtime::{check, parallel::thread_count, try_map};
use crate::{Monitor, Result};

/// A cube joins a group if its mismatch is at most this multiple of the third best, plus this.
const SLACK: (f32, f32) = (1.4, 0.15);
/// The step between the cubes that head a group.
const STRIDE: usize = 2;
/// In deviations of the noise.
const THRESHOLD: f32 = 3.2;

/// How a group's coefficients shrink.
#[derive(Clone, Copy)]
pub(super) enum Shrinkage {
    /// The estimate serves only to find the groups.
    Threshold,
    Wiener,
}

/// The unit noise in a volume whose sides are at least a cube's, given an estimate of its `clean` form.
pub(super) fn noise(
    noisy: &[f32],
    clean: &[f32],
    shape: Shape,
    shrinkage: Shrinkage,
    monitor: &dyn Monitor,
) -> Result<Vec<f32>> {
    let [slabs, rows, columns] = shape.map(|len| {
        let starts = (0..len - SIDE).step_by(STRIDE);
        Vec::from_iter(starts.chain([len - SIDE]))
    });
    let (area, matrix) = (shape[1] * shape[2], cast(&cosine_rows([SIDE; 3])));
    let filter = Filter {
        volumes: [clean, noisy],
        shape,
        guide: Guide::new(clean, shape),
        of_cubes: [transposed(&matrix, LEN).to_vec(), matrix],
        of_groups: (1..=GROUP).map(|len| cast(&cosine_line(len))).collect(),
        shrinkage,
    };
    let filter_slab = |&z: &usize, monitor: &dyn Monitor| {
        let first = z.saturating_sub(REACH[0]) * area;
        let len = shape[0].min(z + REACH[0] + SIDE) * area - first;
        let (mut sums, mut room) = ([(); 2].map(|()| vec![0.0; len]), Aligned::zeros(3 * ROOM));
        for &y in &rows {
            check(monitor)?;
            for &x in &columns {
                vectorized(
                    #[inline(always)]
                    || filter.add_group([z, y, x], (first, &mut sums), &mut room),
                );
            }
        }
        Ok((first, sums))
    };
    let mut totals = [(); 2].map(|()| vec![0.0; noisy.len()]);
    // Few results are held at once. They are added in one order, whatever their number.
    for some in slabs.chunks(4 * thread_count()) {
        for (first, sums) in try_map(usize::MAX, some.iter(), monitor, filter_slab)? {
            for (totals, sums) in totals.iter_mut().zip(sums) {
                add_scaled(&mut totals[first..][..sums.len()], 1.0, &sums);
            }
        }
    }
    let [changes, weights] = totals;
    let noise =
        |at: usize| noisy[at] - clean[at] - changes[at] / weights[at].max(f32::MIN_POSITIVE);
    Ok((0..noisy.len()).map(noise).collect())
}

/// The numbers in the largest group, which is stored by cube.
const ROOM: usize = GROUP * LEN;

struct Filter<'a> {
    /// The estimate, and the data.
    volumes: [&'a [f32]; 2],
    shape: Shape,
    guide: Guide,
    /// What multiplies cubes from the right, to give their cosine coefficients and to undo that.
    of_cubes: [Vec<f32>; 2],
    /// The cosine transform across a group of each size.
    of_groups: Vec<Vec<f32>>,
    shrinkage: Shrinkage,
}

impl Filter<'_> {
    /// Adds what the group of a cube changes in the estimate, and its weight, to some sums that
    /// start at the `first` sample.
    #[inline(always)]
    fn add_group(
        &self,
        corner: Shape,
        (first, sums): (usize, &mut [Vec<f32>; 2]),
        room: &mut [f32],
    ) {
        let mut members = self.guide.best_matches(corner);
        let worst = SLACK.0 * members[3.min(members.len() - 1)].1 + SLACK.1;
        members.retain(|&(_, mismatch)| mismatch <= worst);
        let (count, [_, height, width]) = (members.len(), self.shape);
        let start = |line: usize| {
            let [z, y, x] = members[line / (SIDE * SIDE)].0;
            ((z + line / SIDE % SIDE) * height + y + line % SIDE) * width + x
        };
        let (guide, rest) = room.split_at_mut(ROOM);
        let (noisy, spare) = rest.split_at_mut(ROOM);
        let [guide, noisy, spare] = [guide, noisy, spare].map(|group| &mut group[..count * LEN]);
        let across = &self.of_groups[count - 1];
        let multiply = |left: Strided, inner: usize, right: &[f32], out: &mut [f32]| {
            Product {
                size: [count, inner, LEN],
                left,
                right: (right, LEN),
                out: (out, LEN),
                add: false,
            }
            .run();
        };
        for (group, volume) in [&mut *guide, &mut *noisy].into_iter().zip(self.volumes) {
            for (index, line) in group.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
                line.copy_from_slice(&volume[start(index)..][..SIDE]);
            }
            multiply(Strided::rows(group, LEN), LEN, &self.of_cubes[0], spare);
            multiply(Strided::rows(across, count), count, spare, group);
        }
        // The guide's mean stands, so that the volume's offset plays no part.
        (guide[0], noisy[0]) = (0.0, 0.0);
        for (guessed, seen) in guide.iter_mut().zip(noisy.iter_mut()) {
            let gain = match self.shrinkage {
                Shrinkage::Threshold => f32::from(seen.abs() > THRESHOLD),
                Shrinkage::Wiener => 1.0 - 1.0 / (1.0 + *guessed * *guessed),
            };
            (*seen, *guessed) = (gain * *seen - *guessed, gain);
        }
        let weight = 1.0 / (1.0 + lane_sum(guide, |gain| gain * gain));
        multiply(Strided::columns(across, count), count, noisy, spare);
        multiply(Strided::rows(spare, LEN), LEN, &self.of_cubes[1], noisy);
        for (index, changes) in noisy.as_chunks::<SIDE>().0.iter().enumerate() {
            let at = start(index) - first;
            for (sums, terms) in sums.iter_mut().zip([*changes, [1.0; SIDE]]) {
                let sums: &mut [f32; SIDE] = sums[at..]
                    .first_chunk_mut()
                    .expect("the cube lies in the slab");
                *sums = std::array::from_fn(|j| sums[j] + weight * terms[j]);
            }
        }
    }
}
