//! One image: the coils' noise, their maps and the prior, put together.

use super::calibration::calibrate;
use super::sampling::picked;
use super::scan::Scan;
use crate::array::{Resampling, median, size};
use crate::denoiser::Denoiser;
use crate::linalg::vector::{add_scaled, norm, scale};
use crate::noise::coils::{Whitening, mix};
use crate::operator::{Coils, Sense, Watched};
use crate::runtime::Stage;
use crate::solver::Run;
use crate::solver::plug_and_play::Relaxed;
use crate::{Monitor, Operator, Result, Scalar, Status, c32};

/// The share of the outer samples' deviation that is taken to be noise, where the residual cannot tell.
const SURELY_NOISE: f64 = 0.8;
/// The middle of k-space is unexplained if the residual there exceeds this multiple of the noise,
/// and a share of the data. Good maps miss by about 2%, and a missing second set by 9%. Off the grid
/// the share is larger, since a real trajectory is itself some way off.
const UNEXPLAINED: (f64, [f64; 2]) = (2.0, [0.06, 0.25]);

/// One problem of a scan, with virtual coils whose noise is white.
pub(super) struct Problem<'a> {
    scan: &'a Scan,
    whitening: Whitening,
    samples: Vec<c32>,
}

/// An image, in the scan's unit.
pub(super) struct Solution {
    pub image: Vec<c32>,
    pub run: Run,
    pub residual_norm: f64,
    pub noise_std: f64,
}

impl<'a> Problem<'a> {
    pub fn new(scan: &'a Scan, samples: &[c32]) -> Result<Self> {
        let whitening = scan.whitening(samples)?;
        let samples = mix(whitening.forward.as_ref(), samples);
        Ok(Self {
            scan,
            whitening,
            samples,
        })
    }

    /// The maps of the real coils, of unit length at each pixel and with the `reference`'s phase zero.
    pub fn maps(
        &self,
        sets: Option<usize>,
        reference: &[c32],
        monitor: &dyn Monitor,
    ) -> Result<Vec<c32>> {
        let (Scan { sampling, .. }, shape) = (self.scan, self.scan.part());
        let maps = calibrate(sampling, &self.samples, (sets, shape), monitor)?;
        let mut all = Vec::new();
        for set in maps.chunks(self.whitening.back.ncols() * size(shape)) {
            let mut maps = mix(self.whitening.back.as_ref(), set);
            let mut whole = Combination::new(size(shape));
            (maps.chunks(size(shape)).zip(reference))
                .for_each(|(map, &weight)| whole.add(map, weight));
            for (map, whole) in maps.iter_mut().zip(whole.image().iter().cycle()) {
                *map = if whole.norm_sqr() > 0.0 {
                    *map / whole
                } else {
                    c32::ZERO
                };
            }
            all.append(&mut maps);
        }
        Ok(all)
    }

    /// With the `given` maps of the real coils, or else with maps that are learned.
    pub fn solve(
        mut self,
        given: Option<Vec<c32>>,
        reference: &[c32],
        denoiser: &dyn Denoiser,
        monitor: &dyn Monitor,
    ) -> Result<Solution> {
        let (Scan { sampling, .. }, coils) = (self.scan, self.whitening.back.ncols());
        let (pixels, idle) = (size(sampling.shape), &Stage::new(monitor, 0..0, 1));
        let (given, gain) = given.map(|maps| self.whitened(maps)).unzip();
        let maps = match given {
            Some(maps) => maps,
            None => calibrate(sampling, &self.samples, (None, sampling.shape), idle)?,
        };
        let sets = maps.len() / (coils * pixels);
        let watched = Watched::new(&*sampling.operator, monitor);
        let a = Sense::with_sets(Box::new(&watched), maps, sets)?;
        let is_seen = |at: usize| {
            (0..coils).any(|coil| a.coils.map(at / pixels, coil)[at % pixels] != c32::ZERO)
        };
        let support = Vec::from_iter((0..sets * pixels).map(is_seen));
        sampling.weigh(&mut self.samples);

        // A fit hides as much of the noise as it has unknowns for.
        let unknowns = support.iter().filter(|&&is_seen| is_seen).count();
        let hidden = (unknowns as f64 / a.rows() as f64).min(1.0);
        let gains = sampling.gains.as_deref().unwrap_or(&[1.0]);
        let outer = f64::from(median(&mut gains.to_vec())) / 2f64.sqrt();
        let problem = Relaxed {
            a: &a,
            y: &self.samples,
            shape: sampling.shape,
            support: &support,
            least_noise: SURELY_NOISE * outer * hidden.sqrt(),
            denoiser,
        };
        let (x, mut run, noise) = problem.solve(&watched)?;

        let mut residual = vec![c32::ZERO; a.rows()];
        a.apply(&x, &mut residual)?;
        add_scaled(&mut residual, -c32::ONE, &self.samples);
        if run.status == Status::Converged && !self.is_explained(&residual) {
            run.status = Status::Stalled;
        }
        (residual.iter_mut().zip(gains.iter().cycle())).for_each(|(miss, gain)| *miss /= gain);
        Ok(Solution {
            residual_norm: norm(&mix(self.whitening.back.as_ref(), &residual)),
            image: self.image(&a.coils, x, gain.filter(|_| sets == 1), reference)?,
            run,
            noise_std: self.whitening.std * (noise / outer).min(1.0),
        })
    }

    fn is_explained(&self, residual: &[c32]) -> bool {
        let (sampling, middle) = (&self.scan.sampling, self.scan.middle());
        let [missed, measured] =
            [residual, &self.samples].map(|all| picked(all, sampling.points.len(), middle));
        let (noise, share) = (
            UNEXPLAINED.0,
            UNEXPLAINED.1[usize::from(!sampling.is_grid())],
        );
        norm(&missed) <= (noise * (missed.len() as f64).sqrt()).max(share * norm(&measured))
    }

    /// Maps of the virtual coils, with a typical length of 1, and what they were multiplied by for that.
    fn whitened(&self, maps: Vec<c32>) -> (Vec<c32>, f64) {
        let (forward, pixels) = (self.whitening.forward.as_ref(), size(self.scan.part()));
        let sets = maps.chunks(self.scan.coils * pixels);
        let mut maps = Vec::from_iter(sets.flat_map(|set| mix(forward, set)));
        let seen = maps.iter().filter(|&&map| map != c32::ZERO).count() / forward.nrows();
        let gain = if seen > 0 {
            (seen as f64).sqrt() / norm(&maps)
        } else {
            1.0
        };
        scale(&mut maps, gain);
        (maps, gain)
    }

    /// The real coils' images as one, or the image that multiplies maps with this `gain`. It has the
    /// scanned frequencies and no others, which the prior could only make up.
    fn image(
        &self,
        coils: &Coils<c32>,
        mut x: Vec<c32>,
        gain: Option<f64>,
        reference: &[c32],
    ) -> Result<Vec<c32>> {
        let (grid, band, shape) = (self.scan.sampling.shape, self.scan.band, self.scan.part());
        let resampling = (band != shape)
            .then(|| Resampling::new(grid, band, shape))
            .transpose()?;
        let resampled = |image: Vec<c32>| match &resampling {
            Some(resampling) => resampling.apply(&image),
            None => Ok(image),
        };
        if let Some(gain) = gain {
            scale(&mut x, gain);
            return resampled(x);
        }
        let (back, mut whole) = (&self.whitening.back, Combination::new(size(shape)));
        let mut seen = vec![c32::ZERO; size(grid)];
        for (real, &weight) in reference.iter().enumerate() {
            let mut image = vec![c32::ZERO; size(grid)];
            for coil in 0..coils.count() {
                coils.see(coil, &x, &mut seen);
                add_scaled(&mut image, back[(real, coil)].cast(), &seen);
            }
            whole.add(&resampled(image)?, weight);
        }
        Ok(whole.image())
    }
}

/// The root sum of squares of the coils' images, with the phase of a mixture of them.
struct Combination {
    powers: Vec<f32>,
    mixture: Vec<c32>,
}

impl Combination {
    fn new(pixels: usize) -> Self {
        Self {
            powers: vec![0.0; pixels],
            mixture: vec![c32::ZERO; pixels],
        }
    }

    fn add(&mut self, image: &[c32], weight: c32) {
        (self.powers.iter_mut().zip(image)).for_each(|(sum, value)| *sum += value.norm_sqr());
        add_scaled(&mut self.mixture, weight.conj(), image);
    }

    fn image(mut self) -> Vec<c32> {
        for (value, power) in self.mixture.iter_mut().zip(self.powers) {
            let size = value.norm();
            *value = power.sqrt() * if size > 0.0 { *value / size } else { c32::ONE };
        }
        self.mixture
    }
}
