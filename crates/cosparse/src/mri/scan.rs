//! A scan's samples, as one problem or as one for each plane across a volume's readout.

use super::grid::Pattern;
use super::sampling::Sampling;
use crate::array::{Cut, Region, Shape, median, size};
use crate::linalg::vector::{norm, unit_of};
use crate::noise::coils::{Whitening, covariance, principal};
use crate::operator::Fourier;
use crate::operator::kernel::lines::Axis;
use crate::runtime::check;
use crate::{Monitor, Operator, Result, Scalar, c32};

/// The share of the samples, farthest from the middle, that are taken for noise; and the fewest and
/// the most of them, for each coil.
const OUTER: (f64, usize, usize) = (0.1, 32, 1024);
/// One of them with this multiple of their median power is no noise: one coil's has it once in 4,000.
const SPIKE: f32 = 12.0;
/// More coils are compressed to this many, which lose little even at a high acceleration.
const MOST_COILS: usize = 12;

pub(super) struct Scan {
    /// Of the image.
    pub shape: Shape,
    /// How the image is cut into problems, if it is.
    pub cut: Option<Cut>,
    /// The frequencies of a problem's image that the scan covers.
    pub band: Shape,
    /// Of each problem.
    pub sampling: Sampling,
    pub coils: usize,
    /// What a sample of 1 stands for.
    pub unit: f64,
    /// Of the shape (problems, coils, points).
    samples: Vec<c32>,
    /// The points nearest to the middle, and the farthest.
    extremes: [Vec<usize>; 2],
}

impl Scan {
    /// Unless the image's grid is to be `kept`, that of a problem is as coarse as the band allows.
    pub fn cartesian(
        kspace: &[c32],
        shape: Shape,
        kept: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (coils, unit) = (kspace.len() / size(shape), unit_of(norm(kspace)));
        let pattern = Pattern::new(kspace, shape, monitor)?;
        pattern.check_axes(coils)?;
        let (band, readout) = (pattern.band(), pattern.readout());
        let cut = readout.map(|axis| Cut::new(shape, axis));
        let [whole, band] = [shape, band].map(|all| cut.map_or(all, |cut| cut.plane_of(all)));
        let keep = pattern.usable(readout);
        let is_fast = |&len: &usize| Axis { len, stride: 1 }.is_smooth();
        let grid = [0, 1, 2].map(|axis| {
            let coarse = (band[axis]..whole[axis]).find(is_fast);
            coarse.filter(|_| !kept).unwrap_or(whole[axis])
        });
        let corner = [0, 1, 2].map(|axis| whole[axis] / 2 - grid[axis] / 2);
        let lines = Region::at(corner, grid).lines(whole);
        let within = Vec::from_iter(
            lines
                .flat_map(|start| &keep[start..start + grid[2]])
                .copied(),
        );
        let sampling = Sampling::grid(grid, &within)?;
        let samples = match cut {
            Some(cut) => along_readout(kspace, (cut, &keep), unit, monitor)?,
            None => {
                let sampled = kspace
                    .iter()
                    .zip(keep.iter().cycle())
                    .filter(|(_, kept)| **kept);
                sampled
                    .map(|(value, _)| value.rescaled(1.0 / unit))
                    .collect()
            }
        };
        Ok(Self::new(
            (shape, cut, band),
            sampling,
            (samples, coils, unit),
        ))
    }

    pub fn along_trajectory(kspace: &[c32], shape: Shape, points: Vec<[f64; 3]>) -> Result<Self> {
        let (coils, unit) = (kspace.len() / points.len(), unit_of(norm(kspace)));
        let samples = kspace
            .iter()
            .map(|value| value.rescaled(1.0 / unit))
            .collect();
        let sampling = Sampling::trajectory(shape, points)?;
        Ok(Self::new(
            (shape, None, shape),
            sampling,
            (samples, coils, unit),
        ))
    }

    fn new(
        (shape, cut, band): (Shape, Option<Cut>, Shape),
        sampling: Sampling,
        (samples, coils, unit): (Vec<c32>, usize, f64),
    ) -> Self {
        let (len, (share, least, most)) = (sampling.points.len(), OUTER);
        let count = ((share * len as f64) as usize).clamp(least * coils, most * coils);
        Self {
            extremes: sampling.extremes(count.min(len.div_ceil(3))),
            shape,
            cut,
            band,
            sampling,
            coils,
            unit,
            samples,
        }
    }

    /// Each problem's samples, one coil after another.
    pub fn problems(&self) -> std::slice::Chunks<'_, c32> {
        self.samples.chunks(self.coils * self.sampling.points.len())
    }

    /// The points nearest to the zero frequency.
    pub fn middle(&self) -> &[usize] {
        &self.extremes[0]
    }

    /// The shape of a problem's image.
    pub fn part(&self) -> Shape {
        self.cut.map_or(self.shape, |cut| cut.plane_of(self.shape))
    }

    /// A problem's part of each of some images.
    pub fn part_of(&self, images: &[c32], problem: usize) -> Vec<c32> {
        let Some(cut) = self.cut else {
            return images.to_vec();
        };
        let images = images.chunks(size(self.shape));
        images
            .flat_map(|image| cut.positions(problem).map(|at| image[at]))
            .collect()
    }

    /// The images that each problem has its part of. One that has fewer than others adds zeros.
    pub fn joined(&self, parts: Vec<Vec<c32>>) -> Vec<c32> {
        let Some(cut) = self.cut else {
            return parts.into_iter().next().unwrap_or_default();
        };
        let longest = parts.iter().map(Vec::len).max().unwrap_or(0);
        let mut images = vec![c32::ZERO; longest * cut.count()];
        for (problem, parts) in parts.into_iter().enumerate() {
            for (image, part) in
                (images.chunks_mut(size(self.shape))).zip(parts.chunks(size(self.part())))
            {
                (cut.positions(problem).zip(part)).for_each(|(at, &value)| image[at] = value);
            }
        }
        images
    }

    pub fn whitening(&self, samples: &[c32]) -> Result<Whitening> {
        let (len, outer) = (self.sampling.points.len(), &self.extremes[1]);
        let power = |at: usize| {
            samples[at..]
                .iter()
                .step_by(len)
                .map(c32::norm_sqr)
                .sum::<f32>()
        };
        let typical = median(&mut Vec::from_iter(outer.iter().map(|&at| power(at))));
        let quiet = Vec::from_iter(
            outer
                .iter()
                .copied()
                .filter(|&at| power(at) <= SPIKE * typical),
        );
        let [signal, noise] = [self.middle(), &quiet].map(|at| covariance(samples, self.coils, at));
        Whitening::new(noise.as_ref(), signal.as_ref(), MOST_COILS)
    }

    /// The mixture of coils whose phase the image takes. It is the same in every problem.
    pub fn reference(&self) -> Result<Vec<c32>> {
        let each = self
            .problems()
            .map(|samples| covariance(samples, self.coils, self.middle()));
        let sum = each.reduce(|sum, one| sum + one);
        principal(sum.expect("a scan has a problem").as_ref())
    }
}

/// Transforms the sampled lines to the image's space, where each plane is a problem of its own.
fn along_readout(
    kspace: &[c32],
    (cut, lines): (Cut, &[bool]),
    unit: f64,
    monitor: &dyn Monitor,
) -> Result<Vec<c32>> {
    let (len, sampled) = (
        cut.count(),
        cut.positions(0).zip(lines).filter(|(_, kept)| **kept),
    );
    let starts = Vec::from_iter(sampled.map(|(start, _)| start));
    let (step, coils) = (
        cut.positions(1).next().unwrap_or(0),
        kspace.chunks(len * lines.len()),
    );
    let (transform, stride) = (
        Fourier::low_band([1, 1, len], [1, 1, len])?,
        coils.len() * starts.len(),
    );
    let mut samples = vec![c32::ZERO; len * stride];
    let [mut line, mut profile] = [(); 2].map(|()| vec![c32::ZERO; len]);
    let all = coils.flat_map(|coil| starts.iter().map(move |&start| &coil[start..]));
    for (index, from) in all.enumerate() {
        check(monitor)?;
        (line.iter_mut().zip(from.iter().step_by(step)))
            .for_each(|(to, from)| *to = from.rescaled(1.0 / unit));
        transform.adjoint(&line, &mut profile)?;
        (samples[index..].iter_mut().step_by(stride).zip(&profile))
            .for_each(|(to, &from)| *to = from);
    }
    Ok(samples)
}
