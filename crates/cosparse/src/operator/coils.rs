//! Measurements through several receivers, each with its own sensitivity to each place.
//!
//! Source: Pruessmann, Weiger, Scheidegger and Boesiger, "SENSE: sensitivity encoding for fast MRI", 1999.

use super::Operator;
use super::kernel::Scratch;
use super::kernel::grid::{checked_size, for_each_share};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::linalg::vectorized;
use crate::runtime::try_map;
use crate::{Result, Scalar, Unwatched, c64};

/// Coils run side by side while their images hold no more entries than this. Beyond it, one
/// transform has work for every thread.
const MOST_HELD: usize = 1 << 21;

/// What is done to one coil's image, or to its measurements.
pub(super) type PerCoil<'a, T> = &'a (dyn Fn(&[T], &mut [T]) -> Result<()> + Sync);

/// Sensitivity maps. A coil sees the sum, over the sets, of an image times a map.
pub(crate) struct Coils<T> {
    /// Of the shape (sets, coils, pixels).
    maps: Vec<T>,
    count: usize,
    pixels: usize,
    seen: Scratch<T>,
    returned: Scratch<T>,
}

impl<T: Scalar> Coils<T> {
    pub fn new(maps: Vec<T>, sets: usize, shape: &[usize]) -> Result<Self> {
        let (len, pixels) = (maps.len(), shape.iter().product::<usize>());
        ensure!(
            len > 0 && len.is_multiple_of(sets * pixels),
            "coils has {len} entries, which are not whole maps of shape {shape:?}"
        );
        ensure_finite("coils", &maps, &[&[len / pixels], shape].concat())?;
        Ok(Self {
            maps,
            count: len / (sets * pixels),
            pixels,
            seen: Scratch::default(),
            returned: Scratch::default(),
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn map(&self, set: usize, coil: usize) -> &[T] {
        &self.maps[(set * self.count + coil) * self.pixels..][..self.pixels]
    }

    /// The image that one coil sees.
    pub fn see(&self, coil: usize, x: &[T], seen: &mut [T]) {
        for_each_share(seen, 4, &|start, share| {
            share.fill(T::zero());
            for (set, image) in x.chunks(self.pixels).enumerate() {
                add_products(share, &self.map(set, coil)[start..], &image[start..], false);
            }
        });
    }

    /// The coils that run side by side, and the cost of their transforms.
    fn batch(&self) -> (usize, usize) {
        let batch = (MOST_HELD / self.pixels).clamp(1, self.count);
        (batch, 20 * batch * self.pixels)
    }

    pub(super) fn apply(&self, x: &[T], out: &mut [T], measure: PerCoil<T>) -> Result<()> {
        let ((batch, cost), rows) = (self.batch(), out.len() / self.count);
        for (index, some) in out.chunks_mut(batch * rows).enumerate() {
            let coils = some.chunks_mut(rows).enumerate();
            try_map(cost, coils, &Unwatched, |(coil, samples), _| {
                let seen = &mut *self.seen.take(self.pixels);
                self.see(index * batch + coil, x, seen);
                measure(seen, samples)
            })?;
        }
        Ok(())
    }

    pub(super) fn adjoint(&self, y: &[T], out: &mut [T], adjoint: PerCoil<T>) -> Result<()> {
        let rows = y.len() / self.count;
        self.combine(out, &|coil, image| {
            adjoint(&y[coil * rows..][..rows], image)
        })
    }

    pub(super) fn normal(&self, x: &[T], out: &mut [T], normal: PerCoil<T>) -> Result<()> {
        self.combine(out, &|coil, image| {
            let seen = &mut *self.seen.take(self.pixels);
            self.see(coil, x, seen);
            normal(seen, image)
        })
    }

    /// Sums each coil's `image` times its conjugate maps, in the coils' order.
    fn combine(
        &self,
        out: &mut [T],
        image: &(impl Fn(usize, &mut [T]) -> Result<()> + Sync),
    ) -> Result<()> {
        let (batch, cost) = self.batch();
        let held = &mut *self.returned.take(batch * self.pixels);
        for first in (0..self.count).step_by(batch) {
            let images = &mut held[..batch.min(self.count - first) * self.pixels];
            let coils = images.chunks_mut(self.pixels).enumerate();
            try_map(cost, coils, &Unwatched, |(coil, own), _| {
                image(first + coil, own)
            })?;
            for (set, sums) in out.chunks_mut(self.pixels).enumerate() {
                for_each_share(sums, 4 * batch, &|start, share| {
                    if first == 0 {
                        share.fill(T::zero());
                    }
                    for (coil, image) in (first..).zip(images.chunks(self.pixels)) {
                        add_products(share, &self.map(set, coil)[start..], &image[start..], true);
                    }
                });
            }
        }
        Ok(())
    }

    /// The largest root sum of squares of the maps.
    pub(super) fn norm_bound(&self) -> f64 {
        let power = |i: usize| {
            let maps = self.maps.chunks(self.pixels);
            maps.map(|map| map[i].cast::<c64>().norm_sqr()).sum()
        };
        (0..self.pixels).map(power).fold(0.0, f64::max).sqrt()
    }
}

/// `sums += gains · values`, with the gains conjugated if asked.
#[inline(never)]
pub(crate) fn add_products<T: Scalar>(sums: &mut [T], gains: &[T], values: &[T], conjugate: bool) {
    let sign = T::Real::of(if conjugate { -1.0 } else { 1.0 });
    vectorized(
        #[inline(always)]
        move || {
            for ((sum, gain), &value) in sums.iter_mut().zip(gains).zip(values) {
                *sum += T::from_parts(gain.real(), sign * gain.imag()) * value;
            }
        },
    );
}

/// An operator that measures the signal times each of some sensitivity maps.
///
/// ```
/// use cosparse::Operator;
/// use cosparse::operator::{Identity, Sense};
///
/// let a = Sense::new(Identity::new(&[2])?, vec![1.0, 0.0, 0.5, 2.0])?;
/// let mut y = [0.0; 4];
/// a.apply(&[4.0, 3.0], &mut y)?;
/// assert_eq!(y, [4.0, 0.0, 2.0, 6.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Sense<'a, T> {
    inner: Box<dyn Operator<T> + 'a>,
    pub(crate) coils: Coils<T>,
    input: Vec<usize>,
    output: Vec<usize>,
}

impl<'a, T: Scalar> Sense<'a, T> {
    /// The maps lie one after another. The output has one more leading axis, of coils.
    pub fn new(inner: impl Operator<T> + 'a, maps: Vec<T>) -> Result<Self> {
        Self::with_sets(Box::new(inner), maps, 1)
    }

    /// With several sets, the input has one more leading axis too.
    pub(crate) fn with_sets(
        inner: Box<dyn Operator<T> + 'a>,
        maps: Vec<T>,
        sets: usize,
    ) -> Result<Self> {
        let coils = Coils::new(maps, sets, inner.input_shape())?;
        let input = [&[sets][..usize::from(sets > 1)], inner.input_shape()].concat();
        let output = [&[coils.count], inner.output_shape()].concat();
        checked_size("the output", &output)?;
        Ok(Self {
            inner,
            coils,
            input,
            output,
        })
    }
}

impl<T: Scalar> Operator<T> for Sense<'_, T> {
    fn input_shape(&self) -> &[usize] {
        &self.input
    }

    fn output_shape(&self) -> &[usize] {
        &self.output
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        (self.coils).apply(x, out, &|x, out| self.inner.apply(x, out))
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        (self.coils).adjoint(y, out, &|y, out| self.inner.adjoint(y, out))
    }

    fn normal(&self, x: &[T], out: &mut [T]) -> Result<()> {
        (self.coils).normal(x, out, &|x, out| self.inner.normal(x, out))
    }

    fn check(&self) -> Result<()> {
        self.inner.check()
    }

    fn norm_bound(&self) -> Option<f64> {
        Some(self.inner.norm_bound()? * self.coils.norm_bound())
    }
}
