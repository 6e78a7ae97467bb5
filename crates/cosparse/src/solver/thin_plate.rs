//! Fills the holes of smooth data with the surface that bends least, where that is all but exact.
//!
//! A thin plate (Duchon, 1977) is held by the known samples. The force on each of them is the error
//! with which the plate would have predicted it, so the forces at a hole's rim judge its fill.
//! Conjugate gradients find the plate, preconditioned on coarser and coarser cubic splines (Bramble,
//! Pasciak and Xu, 1990), so that a wide hole takes no more steps than a narrow one.

use crate::array::{Neighbourhood, Shape, point, rank, size};
use crate::linalg::conjugate_gradients::solve;
use crate::linalg::vector::add_scaled;
use crate::runtime::check;
use crate::{Monitor, Result};

/// The steps after which rough data is given up, by what margin, and the most steps.
const STEPS: (usize, f64, usize) = (12, 30.0, 400);
const TOL: f64 = 1e-8;
/// A cubic spline, in terms of those half as wide.
const REFINEMENT: [f64; 5] = [0.125, 0.5, 0.75, 0.5, 0.125];
/// A wide spline bends this many times less than one sample does, after its width is allowed for.
const SPLINE_ENERGY: f64 = 4.5;
/// Holes up to this width are refined by a stiffer surface, which is exact for cubics.
const NARROW: f64 = 3.0;
/// That is kept if its errors are under this multiple of the plate's; and at the array's edge, this.
const STIFFER: (f64, f64) = (0.5, 2.0);

/// A surface's bending energy, as the map from its samples to the forces on them.
type Stiffness = fn(&[f64], Shape) -> Vec<f64>;

/// Connected missing samples.
struct Hole {
    samples: Vec<usize>,
    /// The known samples beside them.
    rim: Vec<usize>,
    /// The side of a cube with the same ratio of volume to surface.
    width: f64,
}

/// Refills those `holes` of a plane whose error is then likely to be below `tolerance`, and returns
/// their samples. The other holes are spoilt. The plane must hold a first guess.
pub fn fill(
    plane: &mut [f64],
    holes: &[bool],
    shape: Shape,
    tolerance: f64,
    monitor: &dyn Monitor,
) -> Result<Vec<usize>> {
    let mut smooth = connected(holes, shape);
    for (limit, margin) in [(STEPS.0, STEPS.1), (STEPS.2, 1.0)] {
        if smooth.is_empty() {
            return Ok(Vec::new());
        }
        relax(
            plane,
            &marked(smooth.iter(), holes.len()),
            shape,
            (thin_plate, limit),
            monitor,
        )?;
        let errors = errors(plane, shape, thin_plate);
        // A signal's own prior carries oscillations across a gap, where a spline's error grows faster.
        let growth = |width: f64| {
            if rank(shape) == 1 {
                width * width
            } else {
                width / 4.0
            }
        };
        smooth
            .retain(|hole| hole.error(&errors) * growth(hole.width).max(1.0) < margin * tolerance);
    }
    let narrow_holes = || smooth.iter().filter(|hole| hole.width <= NARROW);
    let narrow = marked(narrow_holes(), holes.len());
    if narrow.contains(&true) && shape.iter().all(|side| !(2..=4).contains(side)) {
        let mut stiffer = plane.to_vec();
        relax(
            &mut stiffer,
            &narrow,
            shape,
            (fourth_differences, STEPS.2),
            monitor,
        )?;
        let (before, after) = (
            errors(plane, shape, thin_plate),
            errors(&stiffer, shape, fourth_differences),
        );
        // At the array's edge a plate is straight, whatever the data does, and no force shows that.
        let is_at_edge = |at: &usize| {
            (0..3).any(|axis| {
                shape[axis] > 1 && !(2..shape[axis] - 2).contains(&point(shape, *at)[axis])
            })
        };
        let total = |errors: &[f64]| narrow_holes().map(|hole| hole.error(errors)).sum::<f64>();
        let ratio = total(&after) / total(&before);
        let is_better = |hole: &&Hole| {
            ratio
                < if hole.samples.iter().any(is_at_edge) {
                    STIFFER.1
                } else {
                    STIFFER.0
                }
        };
        narrow_holes()
            .filter(is_better)
            .flat_map(|hole| &hole.samples)
            .for_each(|&at| plane[at] = stiffer[at]);
    }
    Ok(smooth.into_iter().flat_map(|hole| hole.samples).collect())
}

impl Hole {
    fn error(&self, errors: &[f64]) -> f64 {
        self.rim
            .iter()
            .map(|&at| errors[at].abs())
            .fold(0.0, f64::max)
    }
}

fn marked<'a>(holes: impl Iterator<Item = &'a Hole>, len: usize) -> Vec<bool> {
    let mut marks = vec![false; len];
    (holes.flat_map(|hole| &hole.samples)).for_each(|&at| marks[at] = true);
    marks
}

fn connected(holes: &[bool], shape: Shape) -> Vec<Hole> {
    let (neighbourhood, mut seen, mut found) = (
        Neighbourhood::new(shape, [1; 3]),
        vec![false; holes.len()],
        Vec::new(),
    );
    let strides = [shape[1] * shape[2], shape[2], 1];
    for first in 0..holes.len() {
        if !holes[first] || std::mem::replace(&mut seen[first], true) {
            continue;
        }
        let (mut samples, mut rim, mut faces, mut next) = (vec![first], Vec::new(), 0, 0);
        while let Some(&at) = samples.get(next) {
            neighbourhood.for_each(at, |other| {
                if !holes[other] {
                    rim.push(other);
                    faces += usize::from(strides.contains(&other.abs_diff(at)));
                } else if !std::mem::replace(&mut seen[other], true) {
                    samples.push(other);
                }
            });
            next += 1;
        }
        let width = (2 * rank(shape) * samples.len()) as f64 / faces as f64;
        // One known sample holds no plate.
        if rim.iter().any(|&at| at != rim[0]) || rim.len() + samples.len() + 4 < holes.len() {
            found.push(Hole {
                samples,
                rim,
                width,
            });
        }
    }
    found
}

/// How far each sample lies from where the others would put it.
fn errors(plane: &[f64], shape: Shape, stiffness: Stiffness) -> Vec<f64> {
    let diagonal = diagonal(shape, stiffness);
    stiffness(plane, shape)
        .into_iter()
        .map(|force| force / diagonal)
        .collect()
}

/// The force that one displaced sample meets.
fn diagonal(shape: Shape, stiffness: Stiffness) -> f64 {
    let small = shape.map(|side| side.min(9));
    let (mut impulse, centre) = (
        vec![0.0; size(small)],
        (small[0] / 2 * small[1] + small[1] / 2) * small[2] + small[2] / 2,
    );
    impulse[centre] = 1.0;
    stiffness(&impulse, small)[centre].max(1.0)
}

/// Moves the free samples toward the least energy.
fn relax(
    plane: &mut [f64],
    free: &[bool],
    shape: Shape,
    (stiffness, limit): (Stiffness, usize),
    monitor: &dyn Monitor,
) -> Result<()> {
    let masked = |forces: &[f64], out: &mut [f64], sign: f64| {
        (out.iter_mut().zip(forces).zip(free))
            .for_each(|((out, force), &free)| *out = if free { sign * force } else { 0.0 });
    };
    let (mut side, mut change) = (vec![0.0; plane.len()], vec![0.0; plane.len()]);
    masked(&stiffness(plane, shape), &mut side, -1.0);
    let product = &mut |x: &[f64], out: &mut [f64]| {
        check(monitor).map(|()| masked(&stiffness(x, shape), out, 1.0))
    };
    let grids = grids(free, shape);
    let preconditioner = &mut |residual: &[f64], out: &mut [f64]| {
        out.copy_from_slice(residual);
        add_coarser(out, shape, &grids, SPLINE_ENERGY);
        Ok(())
    };
    solve(
        product,
        Some(preconditioner),
        &side,
        &mut change,
        TOL,
        limit,
    )?;
    add_scaled(plane, 1.0, &change);
    Ok(())
}

/// For each coarser grid, whether each of its splines lies wholly within the holes.
fn grids(free: &[bool], mut shape: Shape) -> Vec<Vec<bool>> {
    let (mut held, mut grids) = (
        Vec::from_iter(free.iter().map(|&free| f64::from(!free))),
        Vec::new(),
    );
    while shape.iter().any(|&side| side > 8) {
        (held, shape) = (resample(&held, shape, true), coarser(shape));
        if !held.contains(&0.0) {
            break;
        }
        grids.push(held.iter().map(|&held| held == 0.0).collect());
    }
    grids
}

/// Adds each coarser grid's answer to a residual, whose own answer is itself.
fn add_coarser(residual: &mut [f64], shape: Shape, grids: &[Vec<bool>], gain: f64) {
    let Some((free, further)) = grids.split_first() else {
        return;
    };
    let (mut coarse, gain) = (
        resample(residual, shape, true),
        gain * 2f64.powi(4 - rank(shape) as i32),
    );
    (coarse.iter_mut().zip(free))
        .for_each(|(value, &free)| *value *= if free { gain } else { 0.0 });
    add_coarser(&mut coarse, coarser(shape), further, 1.0);
    add_scaled(residual, 1.0, &resample(&coarse, shape, false));
}

fn coarser(shape: Shape) -> Shape {
    shape.map(|side| if side > 1 { side.div_ceil(2) + 2 } else { 1 })
}

/// The map from the coarser grid's splines to samples of this shape, or if `down`, its adjoint.
fn resample(values: &[f64], shape: Shape, down: bool) -> Vec<f64> {
    let (mut values, mut own) = (values.to_vec(), if down { shape } else { coarser(shape) });
    for axis in (0..3).filter(|&axis| shape[axis] > 1) {
        let (fine, coarse) = (shape[axis], coarser(shape)[axis]);
        let (stride, lens) = (
            own[axis + 1..].iter().product::<usize>(),
            if down { [fine, coarse] } else { [coarse, fine] },
        );
        own[axis] = lens[1];
        let mut out = vec![0.0; size(own)];
        // Spline `j` is centred on sample `2j - 2`.
        let taps =
            (0..coarse).flat_map(|j| REFINEMENT.into_iter().enumerate().map(move |tap| (j, tap)));
        let taps = Vec::from_iter(taps.filter_map(|(j, (k, weight))| {
            let i = (2 * j + k).checked_sub(4).filter(|&i| i < fine)?;
            Some(if down { (i, j, weight) } else { (j, i, weight) })
        }));
        for (from, to) in values
            .chunks(lens[0] * stride)
            .zip(out.chunks_mut(lens[1] * stride))
        {
            if stride == 1 {
                (taps.iter())
                    .for_each(|&(source, target, weight)| to[target] += weight * from[source]);
                continue;
            }
            for &(source, target, weight) in &taps {
                (to[target * stride..][..stride]
                    .iter_mut()
                    .zip(&from[source * stride..]))
                .for_each(|(sum, value)| *sum += weight * value);
            }
        }
        values = out;
    }
    values
}

/// Of the energy `Σ (∂ᵢ∂ⱼ x)²`, with no condition at the array's edges.
fn thin_plate(x: &[f64], shape: Shape) -> Vec<f64> {
    let mut forces = vec![0.0; x.len()];
    for (i, j) in (0..3).flat_map(|i| (i..3).map(move |j| (i, j))) {
        add_forces(
            &mut forces,
            x,
            shape,
            &[i, j],
            if i == j { 1.0 } else { 2.0 },
        );
    }
    forces
}

/// Of the energy `Σ (∂ᵢ⁴ x)²`.
fn fourth_differences(x: &[f64], shape: Shape) -> Vec<f64> {
    let mut forces = vec![0.0; x.len()];
    (0..3).for_each(|axis| add_forces(&mut forces, x, shape, &[axis; 4], 1.0));
    forces
}

/// Adds `weight Dᵀ D x`, where `D` takes a difference along each of some axes in turn.
fn add_forces(forces: &mut [f64], x: &[f64], shape: Shape, axes: &[usize], weight: f64) {
    let Some((&axis, rest)) = axes.split_first() else {
        return add_scaled(forces, weight, x);
    };
    if shape[axis] <= axes.iter().filter(|&&other| other == axis).count() {
        return;
    }
    let (stride, mut shorter) = (shape[axis + 1..].iter().product::<usize>(), shape);
    shorter[axis] -= 1;
    let mut differences = Vec::with_capacity(size(shorter));
    for block in x.chunks(shape[axis] * stride) {
        differences.extend(
            block[stride..]
                .iter()
                .zip(block)
                .map(|(next, own)| next - own),
        );
    }
    let mut inner = vec![0.0; differences.len()];
    add_forces(&mut inner, &differences, shorter, rest, weight);
    for (block, inner) in forces
        .chunks_mut(shape[axis] * stride)
        .zip(inner.chunks(shorter[axis] * stride))
    {
        (block.iter_mut().zip(inner)).for_each(|(force, inner)| *force -= inner);
        (block[stride..].iter_mut().zip(inner)).for_each(|(force, inner)| *force += inner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unwatched;

    #[test]
    fn a_biharmonic_surface_is_found_in_a_wide_hole_and_a_rough_one_is_left() {
        let shape = [1, 90, 100];
        let holes = Vec::from_iter(
            (0..size(shape)).map(|at| point(shape, at)[1..].iter().all(|i| (10..75).contains(i))),
        );
        for roughness in [0.0, 0.1] {
            let surface = |at: usize| {
                let [_, y, x] = point(shape, at).map(|i| i as f64 / 100.0);
                x * x * y - 0.5 * y * y * y + x + roughness * (at % 7) as f64
            };
            let mut plane = Vec::from_iter(
                (0..size(shape)).map(|at| if holes[at] { 0.0 } else { surface(at) }),
            );
            let filled = fill(&mut plane, &holes, shape, 5e-3, &Unwatched).unwrap();
            assert_eq!(filled.len(), if roughness == 0.0 { 65 * 65 } else { 0 });
            assert!(
                filled
                    .iter()
                    .all(|&at| (plane[at] - surface(at)).abs() < 1e-5)
            );
        }
    }
}
