//! Each coil's image from too few samples, as one image times smooth maps that are found with it.
//!
//! Source: Uecker, Hohage, Block and Frahm, "Image reconstruction by regularized nonlinear
//! inversion: joint estimation of coil sensitivities and image content", 2008.

use crate::array::{Shape, point, size};
use crate::linalg::conjugate_gradients::solve;
use crate::linalg::vector::{add_scaled, norm, scale};
use crate::operator::kernel::Direction;
use crate::operator::kernel::fft::{GridFft, filter};
use crate::operator::{Stopping, add_products};
use crate::runtime::{Stage, check, try_map};
use crate::{Monitor, Operator, Result, Unwatched, c32};

/// The Gauss-Newton steps, and the factor by which each lowers the regularisation from 1.
const STEPS: (usize, f32) = (8, 3.0);
/// The tolerance and the most iterations of each.
const INNER: (f64, usize) = (0.01, 20);
/// A map's frequency `k` is weighted by `(1 + (k / width)²)^-power`. These are the source's, on an
/// image of 256 pixels: the weight halves at under four cycles.
const SMOOTHNESS: (f32, i32) = (17.0, 16);
/// The data is scaled to this size beside the starting image of ones.
const DATA_SIZE: f64 = 2.0;
/// The damping and the iterations of the last fit, of each coil's image to its own samples.
const LAST_FIT: (f64, usize) = (0.03, 10);

/// The unknowns are the image, then each coil's weighted spectrum.
struct Model<'a> {
    a: &'a dyn Operator<c32>,
    fft: GridFft<f32>,
    weights: Vec<f32>,
}

/// The images of `y`, which holds each coil's samples under `a`, an operator of norm about 1.
pub fn coil_images(
    a: &dyn Operator<c32>,
    shape: Shape,
    y: &[c32],
    monitor: &dyn Monitor,
) -> Result<Vec<c32>> {
    let (pixels, monitor) = (size(shape), &Stage::new(monitor, 0..0, 1));
    let mut data = Vec::new();
    for samples in y.chunks(a.rows()) {
        data.extend_from_slice(&a.adjoint_image(samples)?);
    }
    let unit = norm(&data) / (DATA_SIZE * (pixels as f64).sqrt());
    if unit == 0.0 {
        return Ok(data);
    }
    scale(&mut data, 1.0 / unit);
    let weight = |at: usize| {
        let point = point(shape, at);
        let cycles = |axis: usize| point[axis].min(shape[axis] - point[axis]) as f32;
        let square: f32 = (0..3)
            .map(|axis| (cycles(axis) / SMOOTHNESS.0).powi(2))
            .sum();
        // Products of smaller weights would be subnormal, which is slow.
        let weight = Some((1.0 + square).powi(-SMOOTHNESS.1)).filter(|&weight| weight > 1e-6);
        weight.unwrap_or(0.0) / (pixels as f32).sqrt()
    };
    let model = Model {
        a,
        fft: GridFft::new(&shape)?,
        weights: (0..pixels).map(weight).collect(),
    };
    let mut start = vec![c32::ZERO; pixels + data.len()];
    start[..pixels].fill(c32::ONE);
    let mut x = start.clone();
    for step in 0..STEPS.0 {
        let damping = c32::from(STEPS.1.powi(-(step as i32)));
        let (image, maps) = (&x[..pixels], model.maps(&x));
        let (mut side, mut change) = (start.clone(), vec![c32::ZERO; x.len()]);
        model.pull_back((image, &maps), &mut side, &|coil, residual| {
            let seen = product(image, &maps[coil]);
            model.residual(&seen, &data[coil * pixels..][..pixels], residual)
        })?;
        add_scaled(&mut side, damping, &start);
        add_scaled(&mut side, -damping, &x);
        let normal = &mut |change: &[c32], out: &mut [c32]| {
            check(monitor)?;
            model.pull_back((image, &maps), out, &|coil, back| {
                let mut seen = product(&change[..pixels], &maps[coil]);
                add_products(&mut seen, image, &model.map(change, coil), false);
                a.normal(&seen, back)
            })?;
            add_scaled(out, damping, change);
            Ok(())
        };
        solve(normal, None, &side, &mut change, INNER.0, INNER.1)?;
        add_scaled(&mut x, c32::ONE, &change);
    }
    // The maps are too smooth beside a coil, so each image is then let go from the model.
    let maps = model.maps(&x);
    let images = try_map(
        usize::MAX,
        maps.iter().enumerate(),
        monitor,
        |(coil, map), monitor| {
            let mut image = product(&x[..pixels], map);
            let [mut side, mut change] = [(); 2].map(|()| vec![c32::ZERO; pixels]);
            model.residual(&image, &data[coil * pixels..][..pixels], &mut side)?;
            let stopping = Stopping {
                tol: INNER.0,
                max_iter: LAST_FIT.1,
                monitor,
            };
            a.solve_normal(None, LAST_FIT.0, &side, &mut change, stopping)?;
            add_scaled(&mut image, c32::ONE, &change);
            scale(&mut image, unit);
            Ok(image)
        },
    )?;
    Ok(images.concat())
}

impl Model<'_> {
    fn map(&self, x: &[c32], coil: usize) -> Vec<c32> {
        let pixels = self.weights.len();
        let mut map = x[(1 + coil) * pixels..][..pixels].to_vec();
        filter(&mut map, &self.weights);
        self.fft.transform(&mut map, Direction::Adjoint);
        map
    }

    fn maps(&self, x: &[c32]) -> Vec<Vec<c32>> {
        let coils = 0..x.len() / self.weights.len() - 1;
        coils.map(|coil| self.map(x, coil)).collect()
    }

    /// `out = data - Aᴴ A seen`.
    fn residual(&self, seen: &[c32], data: &[c32], out: &mut [c32]) -> Result<()> {
        self.a.normal(seen, out)?;
        (out.iter_mut().zip(data)).for_each(|(out, datum)| *out = datum - *out);
        Ok(())
    }

    /// The adjoint of the derivative at an image and maps, of the images that `each` coil gives.
    fn pull_back(
        &self,
        (image, maps): (&[c32], &[Vec<c32>]),
        out: &mut [c32],
        each: &(impl Fn(usize, &mut [c32]) -> Result<()> + Sync),
    ) -> Result<()> {
        out.fill(c32::ZERO);
        let cost = 100 * out.len();
        let (sums, spectra) = out.split_at_mut(image.len());
        let coils = spectra.chunks_mut(image.len()).enumerate();
        let returned = try_map(cost, coils, &Unwatched, |(coil, spectrum), _| {
            let mut back = vec![c32::ZERO; image.len()];
            each(coil, &mut back)?;
            add_products(spectrum, image, &back, true);
            self.fft.transform(spectrum, Direction::Forward);
            filter(spectrum, &self.weights);
            Ok(back)
        })?;
        (maps.iter().zip(returned)).for_each(|(map, back)| add_products(sums, map, &back, true));
        Ok(())
    }
}

fn product(a: &[c32], b: &[c32]) -> Vec<c32> {
    let mut out = vec![c32::ZERO; a.len()];
    add_products(&mut out, a, b, false);
    out
}
