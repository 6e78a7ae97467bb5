//! The samples around a sample, and their order statistics.

use super::{Region, Shape, point, size};
use crate::Real;

/// A box about each sample of a plane, less the sample itself.
pub struct Neighbourhood {
    shape: Shape,
    radius: Shape,
    /// How far each neighbour lies from the box's first corner.
    offsets: Vec<usize>,
    centre: usize,
}

impl Neighbourhood {
    /// The box that reaches this far along each axis that is longer than 1.
    pub fn new(shape: Shape, radius: Shape) -> Self {
        let radius: Shape = std::array::from_fn(|axis| radius[axis] * usize::from(shape[axis] > 1));
        let sides = radius.map(|radius| 2 * radius + 1);
        let lines = Region::at([0; 3], sides).lines(shape);
        let mut offsets: Vec<usize> = lines.flat_map(|start| start..start + sides[2]).collect();
        let centre = offsets.remove(size(sides) / 2);
        Self {
            shape,
            radius,
            offsets,
            centre,
        }
    }

    /// The adjacent samples; of a signal, which has too few of those, three on each side.
    pub fn nearest(shape: Shape) -> Self {
        Self::new(shape, [1, 1, if shape[1] == 1 { 3 } else { 1 }])
    }

    /// Calls `visit` with the position of each neighbour that lies inside the plane.
    #[inline]
    pub fn for_each(&self, at: usize, mut visit: impl FnMut(usize)) {
        let (centre, Self { shape, radius, .. }) = (point(self.shape, at), self);
        if (0..3).all(|a| centre[a] >= radius[a] && centre[a] + radius[a] < shape[a]) {
            return (self.offsets.iter()).for_each(|offset| visit(at - self.centre + offset));
        }
        let inside = Region(std::array::from_fn(|a| {
            centre[a].saturating_sub(radius[a])..shape[a].min(centre[a] + radius[a] + 1)
        }));
        for start in inside.lines(*shape) {
            (start..start + inside.width())
                .filter(|&other| other != at)
                .for_each(&mut visit);
        }
    }

    /// The median of `value` over a sample and its neighbours, NaN apart. `room` is workspace.
    pub fn median(&self, at: usize, value: impl Fn(usize) -> f32, room: &mut Vec<f32>) -> f32 {
        room.clear();
        room.push(value(at));
        self.for_each(at, |other| room.push(value(other)));
        room.retain(|value| !value.is_nan());
        median(room)
    }
}

/// The median of some values, which it reorders; NaN if there are none.
pub fn median(values: &mut [f32]) -> f32 {
    let len = values.len();
    if len == 0 {
        return f32::NAN;
    }
    let (below, &mut middle, _) = values.select_nth_unstable_by(len / 2, f32::total_cmp);
    match len % 2 {
        1 => middle,
        _ => middle.midpoint(below.iter().copied().fold(f32::MIN, f32::max)),
    }
}

/// The value that has this share of the others below it, which it reorders; zero if there are none.
pub fn quantile<R: Real>(values: &mut [R], share: f64) -> R {
    let Some(last) = values.len().checked_sub(1) else {
        return R::zero();
    };
    let rank = (share * last as f64).round() as usize;
    let order = |a: &R, b: &R| a.real_f64().total_cmp(&b.real_f64());
    *values.select_nth_unstable_by(rank, order).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_are_those_within_the_radius() {
        for shape in [[1, 1, 9], [1, 2, 5], [4, 5, 6]] {
            let neighbourhood = Neighbourhood::new(shape, [1, 2, 1]);
            for at in 0..size(shape) {
                let is_near = |&other: &usize| {
                    let (a, b) = (point(shape, at), point(shape, other));
                    other != at && (0..3).all(|axis| a[axis].abs_diff(b[axis]) <= [1, 2, 1][axis])
                };
                let mut found = Vec::new();
                neighbourhood.for_each(at, |other| found.push(other));
                assert_eq!(found, Vec::from_iter((0..size(shape)).filter(is_near)));
            }
        }
    }
}
