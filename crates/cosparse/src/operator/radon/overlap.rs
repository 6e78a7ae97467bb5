//! The overlaps between one line's pixels and one view's detectors.
//!
//! Either side is a staircase, so its integral is linear in pieces. The other side reads that
//! integral at its edges, and takes differences: one look-up for each edge, however wide the cells.
//! Differences of running sums lose digits, so these are in double precision.

use super::geometry::View;
use crate::Real;
use crate::linalg::vectorized;

/// Edges whose cells are found together, in registers, before they are looked up one by one.
const RUN: usize = 64;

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

    /// Adds `weight` times its value at each `place(i)`, which gives the argument and the piece.
    #[inline(always)]
    fn add(&self, sums: &mut [f64], weight: f64, place: impl Fn(usize, &mut [f64], &mut [f64])) {
        let last = self.0.len() - 1;
        let pieces = &self.0[..=last];
        let (mut arguments, mut near, mut indices) = ([0.0; RUN], [0.0; RUN], [0u32; RUN]);
        for (run, sums) in sums.chunks_mut(RUN).enumerate() {
            let len = sums.len();
            place(run * RUN, &mut arguments[..len], &mut near[..len]);
            for (index, &near) in indices.iter_mut().zip(&near[..len]) {
                *index = nearest(near, last as f64);
            }
            for ((sum, &index), &argument) in sums.iter_mut().zip(&indices).zip(&arguments) {
                let [offset, slope] = pieces[(index as usize).min(last)];
                *sum += weight * (offset + slope * argument);
            }
        }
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
                    |start, arguments, near| {
                        for (argument, ray) in arguments.iter_mut().zip(&edges[start..]) {
                            *argument = scale * ray + (shift + 1.0);
                        }
                        near.copy_from_slice(arguments);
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
                    |start, rays, near| {
                        let first = start as f64 - 0.5 - shift;
                        for (edge, (ray, near)) in rays.iter_mut().zip(near).enumerate() {
                            *ray = (first + f64::from(edge as i32)) * step;
                            *near = center + gain * *ray / (1.0 + recession * *ray);
                        }
                    },
                )
            },
        );
    }
}
