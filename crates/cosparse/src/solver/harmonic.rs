//! A smooth first guess for holes: Laplace's equation, solved from coarse grids to fine ones.

use crate::array::{Shape, size};

/// Sweeps on each grid. The coarser grid leaves only errors a few samples wide.
const SWEEPS: usize = 12;

/// Replaces the NaN in a plane, which must hold at least one number.
pub fn fill(plane: &mut [f32], shape: Shape) {
    let holes: Vec<bool> = plane.iter().map(|value| value.is_nan()).collect();
    if !holes.contains(&true) {
        return;
    }
    let half = shape.map(|side| side.div_ceil(2));
    let parent = |[z, y, x]: Shape| (z / 2 * half[1] + y / 2) * half[2] + x / 2;
    let (mut coarse, mut counts) = (vec![0.0; size(half)], vec![0u8; size(half)]);
    for_each_marked(shape, &holes, false, |index, point| {
        coarse[parent(point)] += plane[index];
        counts[parent(point)] += 1;
    });
    // A cell with nothing known becomes 0/0, a hole of the coarse grid.
    coarse
        .iter_mut()
        .zip(counts)
        .for_each(|(sum, count)| *sum /= f32::from(count));
    fill(&mut coarse, half);
    for_each_marked(shape, &holes, true, |index, point| {
        plane[index] = coarse[parent(point)]
    });

    let strides = [shape[1] * shape[2], shape[2], 1];
    for _ in 0..SWEEPS {
        for_each_marked(shape, &holes, true, |index, point| {
            let (mut sum, mut count) = (0.0, 0.0);
            for axis in 0..3 {
                if point[axis] > 0 {
                    (sum, count) = (sum + plane[index - strides[axis]], count + 1.0);
                }
                if point[axis] + 1 < shape[axis] {
                    (sum, count) = (sum + plane[index + strides[axis]], count + 1.0);
                }
            }
            plane[index] = sum / count;
        });
    }
}

fn for_each_marked(
    shape: Shape,
    flags: &[bool],
    marked: bool,
    mut visit: impl FnMut(usize, Shape),
) {
    for (line, flags) in flags.chunks_exact(shape[2]).enumerate() {
        let (z, y) = (line / shape[1], line % shape[1]);
        for x in (0..shape[2]).filter(|&x| flags[x] == marked) {
            visit(line * shape[2] + x, [z, y, x]);
        }
    }
}
