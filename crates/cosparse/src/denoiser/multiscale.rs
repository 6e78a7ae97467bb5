//! Removes correlated noise with a denoiser of white noise.
//!
//! A block that is cut down to its lower frequencies still looks like a picture, and within an
//! octave or two a mild filter makes its noise white. So each scale is denoised at its own level,
//! and gives the frequencies that it sees best. The pyramid is the cosine one of Facciolo, Pierazzo
//! and Morel, "Conservative scale recomposition for multiscale denoising" (2017).

use super::sources::unit_noise;
use super::{Denoiser, Purpose};
use crate::array::{Neighbourhood, Planes, Region, Shape, Stack, Tiling, frequency, radius, size};
use crate::model::cascade::map::mirror;
use crate::noise::Correlated;
use crate::operator::Dct;
use crate::{Monitor, Operator, Result};

/// Each scale is whitened to its noise at this share of its highest frequency.
const REFERENCE: f64 = 0.3;
/// Whitening is never exact, and a level that is too high costs less than one too low.
const MARGIN: f64 = 1.1;
/// Between these shares of its highest frequency, a coarser scale gives way to the finer one.
const CROSSOVER: (f64, f64) = (0.45, 0.95);
/// No scale is shorter than this.
const SHORTEST: usize = 16;
/// The finest scale's level is at least this share of the spectrum's peak.
const LEAST_LEVEL: f64 = 0.01;
/// A filter spreads a wild sample far, so none may exceed all its neighbours by more than this.
const WILD: f32 = 10.0;

/// Tiles that start where the coarsest scale's would, and reach as far as it usefully does.
pub fn tiling(denoiser: &dyn Denoiser) -> Tiling {
    let (Tiling { core, margin, step }, halvings) = (denoiser.tiling(), halvings(denoiser));
    Tiling {
        core,
        margin: margin.map(|margin| margin + margin * halvings / 3),
        step: std::array::from_fn(|axis| step[axis] << if core[axis] > 1 { halvings } else { 0 }),
    }
}

/// A model of whole signals fits no other length.
fn halvings(denoiser: &dyn Denoiser) -> usize {
    denoiser.multiscale().0 * usize::from(denoiser.ignores_offset())
}

/// The noise in a block whose sources are in units of their spectra's peaks.
pub fn noise(
    denoiser: &dyn Denoiser,
    spectrum: &Correlated,
    block: &Stack,
    purpose: Purpose,
    monitor: &dyn Monitor,
) -> Result<Stack> {
    let shortest = block.shape.into_iter().filter(|&side| side > 1).min();
    let halvings =
        halvings(denoiser).min((shortest.unwrap_or(1) / SHORTEST).max(1).ilog2() as usize);
    let shape = (block.shape).map(|side| {
        if side > 1 {
            side.next_multiple_of(1 << halvings)
        } else {
            1
        }
    });
    let coefficients = transformed(&resized(&tamed(block), shape), true)?;
    let mut noise = Stack::zeros(shape, block.count());
    for scale in 0..=halvings {
        let (own, zoom) = (
            shape.map(|side| (side >> scale).max(1)),
            f64::from(1 << scale),
        );
        let frequency = |at: usize| frequency(own, at);
        // The deviation that whitening assumes at each frequency, and the one that is then removed.
        let [mut assumed, mut removed] =
            [(); 2].map(|()| Vec::with_capacity(block.count() * size(own)));
        for source in 0..block.count() {
            let peak = spectrum.peak(source).max(f64::MIN_POSITIVE);
            let level = match halvings {
                0 => 1.0,
                _ => (spectrum.radial(source, REFERENCE / zoom) / peak).max(LEAST_LEVEL),
            };
            for f in (0..size(own)).map(frequency) {
                let actual = spectrum.deviation(source, f.map(|f| f / zoom)) / peak;
                let deviation = match scale < halvings && radius(f) < REFERENCE {
                    true => level,
                    false => actual.max(level / denoiser.multiscale().1),
                };
                assumed.push((MARGIN * deviation) as f32);
                // Where the noise is fainter than assumed, part of what the denoiser finds is detail.
                removed.push((MARGIN * (deviation * actual.min(deviation)).sqrt()) as f32);
            }
        }
        let mut whitened = resized(&coefficients, own);
        (whitened.values.iter_mut().zip(assumed)).for_each(|(value, by)| *value /= by);
        let found = unit_noise(denoiser, &transformed(&whitened, false)?, purpose, monitor)?;
        let found = transformed(&found, true)?;
        for ((sums, found), deviations) in noise
            .planes_mut()
            .zip(found.planes())
            .zip(removed.chunks(size(own)))
        {
            let places = Region::whole(own)
                .lines(shape)
                .flat_map(|start| start..start + own[2]);
            for (at, place) in places.enumerate() {
                let share = (CROSSOVER.1 - radius(frequency(at))) / (CROSSOVER.1 - CROSSOVER.0);
                let share = if scale == 0 {
                    1.0
                } else {
                    share.clamp(0.0, 1.0) as f32
                };
                sums[place] += share * (found[at] * deviations[at] - sums[place]);
            }
        }
    }
    Ok(resized(&transformed(&noise, false)?, block.shape))
}

fn tamed(block: &Stack) -> Stack {
    let (neighbourhood, mut tamed) = (Neighbourhood::new(block.shape, [1; 3]), block.clone());
    for (out, plane) in tamed.planes_mut().zip(block.planes()) {
        // Few samples differ that much even from the one before.
        for at in (0..plane.len())
            .filter(|&at| (plane[at] - plane[at.abs_diff(1).min(plane.len() - 1)]).abs() > WILD)
        {
            let (mut low, mut high) = (f32::MAX, f32::MIN);
            neighbourhood.for_each(at, |other| {
                (low, high) = (low.min(plane[other]), high.max(plane[other]))
            });
            out[at] = plane[at].max(low - WILD).min(high + WILD);
        }
    }
    tamed
}

/// The first corner of each plane, mirrored where the new shape is the larger.
fn resized(stack: &Stack, shape: Shape) -> Stack {
    let ([depth, height, width], mut values) = (stack.shape, Vec::new());
    for plane in stack.planes() {
        for line in 0..size(shape) / shape[2] {
            let (z, y) = ((line / shape[1]) as isize, (line % shape[1]) as isize);
            let source = &plane[(mirror(z, depth) * height + mirror(y, height)) * width..][..width];
            values.extend(&source[..width.min(shape[2])]);
            values.extend((width..shape[2]).map(|x| source[mirror(x as isize, width)]));
        }
    }
    Stack { shape, values }
}

/// The cosine transform of each plane, or its inverse.
fn transformed(stack: &Stack, forward: bool) -> Result<Stack> {
    let (dct, mut out) = (Dct::<f32>::new(&stack.shape)?, stack.clone());
    for (plane, out) in stack.planes().zip(out.planes_mut()) {
        match forward {
            true => dct.apply(plane, out)?,
            false => dct.adjoint(plane, out)?,
        }
    }
    Ok(out)
}
