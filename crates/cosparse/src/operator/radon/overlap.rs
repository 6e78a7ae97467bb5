//! The overlaps between one line's pixels and one view's detectors.
//!
//! Either side is a staircase, so its integral is linear in pieces. The other side reads that
//! integral at its edges, and takes differences: one look-up for each edge, however wide the cells.
//! Differences of running sums lose digits, so these are in double precision.

use super::geometry::View;
use crate::Real;
use crate::linalg::vectorized;

/// Edges whose cells are found together, in registers, before they are looked up one by one.
const RUN: usize = 192;

/// A function that is linear in pieces: the offset and slope of each, the first and last being flat.
#[derive(Default)]
pub struct Integral(Vec<[f64; 2]>);

/// The sums over lines that a view's readings follow from.
pub struct Sums<'a> {
    view: &'a View,
    edges: Vec<f64>,
    sums: Vec<f64>,
}

/// A view's readings, ready to be spread along its rays.
pub struct Spread<'a> {
    pub view: &'a View,
    integral: Integral,
}

impl Integral {
    /// Becomes that of a line whose pixel `j` is centred on `j + 1`.
    pub fn set<R: Real>(&mut self, line: &[R]) {
        self.0.resize(line.len() + 2, [0.0; 2]);
        let (mut sum, mut edge) = (0.0, 0.5);
        for (piece, value) in self.0[1..].iter_mut().zip(line) {
            let value = value.real_f64();
            *piece = [sum - edge * value, value];
            (sum, edge) = (sum + value, edge + 1.0);
        }
        self.0[line.len() + 1] = [sum, 0.0];
    }

    /// Adds `weight` times its value at some places. From a first place on, `locate` gives the
    /// arguments, and their pieces up to a last.
    #[inline(always)]
    fn add(
        &self,
        sums: &mut [f64],
        weight: f64,
        locate: impl Fn(usize, &mut [f64], &mut [u32], f64),
    ) {
        let (mut arguments, mut indices) = ([0.0; RUN], [0; RUN]);
        for (run, sums) in sums.chunks_mut(RUN).enumerate() {
            let (arguments, indices) = (&mut arguments[..sums.len()], &mut indices[..sums.len()]);
            locate(run * RUN, arguments, indices, (self.0.len() - 1) as f64);
            for at in self.add_fours(sums, weight, arguments, indices)..sums.len() {
                let [offset, slope] = self.0[indices[at] as usize];
                sums[at] += weight * (offset + slope * arguments[at]);
            }
        }
    }

    /// Loads each piece whole, which is twice as fast as a gather. Returns how many places are done.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn add_fours(
        &self,
        sums: &mut [f64],
        weight: f64,
        arguments: &[f64],
        indices: &[u32],
    ) -> usize {
        use bytemuck::cast;
        let Some(pulp::x86::V3 { avx, fma, .. }) = crate::linalg::simd::avx2() else {
            return 0;
        };
        let (pieces, sums) = (&self.0[..], sums.as_chunks_mut::<4>().0);
        let places = arguments
            .as_chunks::<4>()
            .0
            .iter()
            .zip(indices.as_chunks::<4>().0);
        for (sums, (&arguments, &[a, b, c, d])) in sums.iter_mut().zip(places) {
            let even = avx._mm256_set_m128d(cast(pieces[c as usize]), cast(pieces[a as usize]));
            let odd = avx._mm256_set_m128d(cast(pieces[d as usize]), cast(pieces[b as usize]));
            let (offsets, slopes) = (
                avx._mm256_unpacklo_pd(even, odd),
                avx._mm256_unpackhi_pd(even, odd),
            );
            let values = fma._mm256_fmadd_pd(slopes, cast(arguments), offsets);
            *sums = cast(fma._mm256_fmadd_pd(values, cast([weight; 4]), cast(*sums)));
        }
        4 * sums.len()
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn add_fours(&self, _: &mut [f64], _: f64, _: &[f64], _: &[u32]) -> usize {
        0
    }
}

/// The nearest whole number from 0 to `last`. Unlike a cast, it has a form in every instruction set.
#[inline(always)]
fn nearest(value: f64, last: f64) -> u32 {
    let value = if value > 0.0 { value } else { 0.0 };
    let value = if value < last { value } else { last };
    (value + (1u64 << 52) as f64).to_bits() as u32
}

impl<'a> Sums<'a> {
    pub fn new(view: &'a View) -> Self {
        Self {
            view,
            edges: vectorized(
                #[inline(always)]
                || view.edges(),
            ),
            sums: vec![0.0; view.detectors + 1],
        }
    }

    /// Adds a line, which a ray crosses at `scale ray + shift` from the middle of its first pixel.
    pub fn add(&mut self, line: &Integral, [scale, shift]: [f64; 2]) {
        let (edges, sums) = (&self.edges[..], &mut self.sums[..]);
        vectorized(
            #[inline(always)]
            move || {
                line.add(
                    sums,
                    scale.recip(),
                    #[inline(always)]
                    |start, arguments, indices, last| {
                        let places = arguments.iter_mut().zip(indices);
                        for ((argument, index), ray) in places.zip(&edges[start..]) {
                            *argument = scale * ray + (shift + 1.0);
                            *index = nearest(*argument, last);
                        }
                    },
                )
            },
        );
    }

    pub fn readings(self) -> Vec<f64> {
        let cells = self.sums.windows(2).zip(self.edges.windows(2));
        let reading = |(sums, edges): (&[f64], &[f64])| {
            self.view.length(edges) * (sums[1] - sums[0]) / (edges[1] - edges[0])
        };
        cells.map(reading).collect()
    }
}

impl<'a> Spread<'a> {
    pub fn new(view: &'a View, readings: impl Iterator<Item = f64>) -> Self {
        let (edges, mut sum) = (view.edges(), 0.0);
        let mut pieces = Vec::with_capacity(view.detectors + 2);
        pieces.push([0.0; 2]);
        for (reading, edges) in readings.zip(edges.windows(2)) {
            let amount = reading * view.length(edges) * view.gain.signum();
            let slope = amount / (edges[1] - edges[0]);
            pieces.push([sum - slope * edges[0], slope]);
            sum += amount;
        }
        pieces.push([sum, 0.0]);
        let integral = Integral(pieces);
        Self { view, integral }
    }

    /// The adjoint of [`Sums::add`]: each pixel's share is the rise of `sums` from edge to edge.
    pub fn add_to(&self, sums: &mut [f64], [scale, shift]: [f64; 2]) {
        let (step, view) = (scale.recip(), self.view);
        let (gain, recession, center) = (view.gain, view.recession, view.center + 1.0);
        vectorized(
            #[inline(always)]
            move || {
                self.integral.add(
                    sums,
                    1.0,
                    #[inline(always)]
                    |start, rays, indices, last| {
                        let first = start as f64 - 0.5 - shift;
                        for (edge, (ray, index)) in rays.iter_mut().zip(indices).enumerate() {
                            *ray = (first + f64::from(edge as i32)) * step;
                            *index = nearest(center + gain * *ray / (1.0 + recession * *ray), last);
                        }
                    },
                )
            },
        );
    }
}
