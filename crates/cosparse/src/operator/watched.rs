//! An operator that asks a monitor before each product, so that a composition of many can be cancelled.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Operator;
use crate::runtime::checkpoint;
use crate::{Monitor, Progress, Result, Scalar};

/// It is the job's monitor too, and repeats the last progress that it passed on.
pub(crate) struct Watched<'a, T> {
    inner: &'a dyn Operator<T>,
    monitor: &'a dyn Monitor,
    iteration: AtomicUsize,
    limit: AtomicUsize,
}

impl<'a, T: Scalar> Watched<'a, T> {
    pub fn new(inner: &'a dyn Operator<T>, monitor: &'a dyn Monitor) -> Self {
        Self {
            inner,
            monitor,
            iteration: AtomicUsize::new(0),
            limit: AtomicUsize::new(1),
        }
    }

    fn ask(&self) -> Result<&dyn Operator<T>> {
        let (iteration, limit) = (self.iteration.load(Relaxed), self.limit.load(Relaxed));
        checkpoint(self.monitor, iteration, limit).map(|()| self.inner)
    }
}

impl<T: Scalar> Monitor for Watched<'_, T> {
    fn proceed(&self, progress: Progress) -> bool {
        self.limit.store(progress.limit, Relaxed);
        self.iteration.store(progress.iteration, Relaxed);
        self.monitor.proceed(progress)
    }
}

impl<T: Scalar> Operator<T> for Watched<'_, T> {
    fn input_shape(&self) -> &[usize] {
        self.inner.input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.inner.output_shape()
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.ask()?.apply(x, out)
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.ask()?.adjoint(y, out)
    }

    fn normal(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.ask()?.normal(x, out)
    }
}
