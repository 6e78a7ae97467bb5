//! What dictionaries and analysis operators share: a list of vectors of one length.

use super::{Archive, Signals};
use crate::Result;
use crate::error::ensure;
use crate::linalg::MatRef;
use crate::linalg::vector::{cast, ensure_finite};

/// The most numbers in a model.
pub(super) const MOST_ENTRIES: usize = 1 << 25;

/// A model's rows or atoms, and the shape of the patches that they describe, if they do.
#[derive(Clone, Debug, PartialEq)]
pub struct Patterns {
    values: Vec<f64>,
    signal_len: usize,
    patch_shape: Option<Vec<usize>>,
    is_single: bool,
}

impl Patterns {
    /// Patterns of `signal_len` samples each, one after another; at most 2²⁵ numbers in all.
    pub fn new(
        values: Vec<f64>,
        signal_len: usize,
        patch_shape: Option<Vec<usize>>,
    ) -> Result<Self> {
        let count = values.len().checked_div(signal_len).unwrap_or(0);
        Self::ensure_size(count, signal_len)?;
        ensure!(
            count * signal_len == values.len(),
            "{} numbers do not make rows of {signal_len}",
            values.len()
        );
        ensure_finite("the model", &values, &[count, signal_len])?;
        if let Some(shape) = &patch_shape {
            let size = shape
                .iter()
                .fold(1, |size: usize, &s| size.saturating_mul(s));
            ensure!(
                !shape.is_empty() && size == signal_len,
                "a patch of shape {shape:?} does not have the model's {signal_len} samples"
            );
        }
        Ok(Self {
            values,
            signal_len,
            patch_shape,
            is_single: false,
        })
    }

    /// [`Patterns::new`] in single precision, which a file keeps.
    pub fn single(
        values: &[f32],
        signal_len: usize,
        patch_shape: Option<Vec<usize>>,
    ) -> Result<Self> {
        let mut patterns = Self::new(cast(values), signal_len, patch_shape)?;
        patterns.is_single = true;
        Ok(patterns)
    }

    /// Patterns learned from these signals, in their shape and precision.
    pub(crate) fn like(signals: &Signals, values: Vec<f64>) -> Result<Self> {
        let (len, shape) = (signals.signal_len(), signals.patch_shape().map(Vec::from));
        match signals.is_single() {
            true => Self::single(&cast(&values), len, shape),
            false => Self::new(values, len, shape),
        }
    }

    /// Refuses a model that would be empty or too large.
    pub(crate) fn ensure_size(count: usize, signal_len: usize) -> Result<()> {
        ensure!(
            (1..=MOST_ENTRIES).contains(&count.saturating_mul(signal_len)),
            "a model holds from 1 to {MOST_ENTRIES} numbers, not {count} × {signal_len}"
        );
        Ok(())
    }

    /// How many rows or atoms there are.
    pub fn count(&self) -> usize {
        self.values.len() / self.signal_len
    }

    /// The samples in each.
    pub fn signal_len(&self) -> usize {
        self.signal_len
    }

    /// The shape of each, for a model of patches.
    pub fn patch_shape(&self) -> Option<&[usize]> {
        self.patch_shape.as_deref()
    }

    /// Whether they have only single precision.
    pub fn is_single(&self) -> bool {
        self.is_single
    }

    /// All of them, one after another.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Each in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.values.chunks_exact(self.signal_len)
    }

    /// The matrix with one in each row.
    pub(crate) fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.count(), self.signal_len)
    }

    pub(crate) fn ensure_shape(&self, name: &str, count: usize, signal_len: usize) -> Result<()> {
        ensure!(
            (self.count(), self.signal_len) == (count, signal_len),
            "{name} must be {count} × {signal_len}, but is {} × {}",
            self.count(),
            self.signal_len
        );
        Ok(())
    }

    pub(super) fn ensure_fits(&self, signals: &Signals) -> Result<()> {
        ensure!(
            signals.signal_len() == self.signal_len,
            "each signal has {} samples, but the model needs {}: signals are rows",
            signals.signal_len(),
            self.signal_len
        );
        Ok(())
    }

    pub(super) fn store(&self, name: &str, archive: &mut Archive) {
        let shape = [self.count(), self.signal_len];
        match self.is_single {
            true => archive.put::<f32>(name, &shape, &cast(&self.values)),
            false => archive.put(name, &shape, &self.values),
        }
        if let Some(shape) = &self.patch_shape {
            let sides: Vec<u64> = shape.iter().map(|&side| side as u64).collect();
            archive.put("patch_shape", &[sides.len()], &sides);
        }
    }

    pub(super) fn restore(name: &str, archive: &Archive) -> Result<Self> {
        let (shape, values) = archive.get(name, 2)?;
        let patch_shape = match archive.has("patch_shape") {
            true => Some(archive.get("patch_shape", 1)?.1),
            false => None,
        };
        let mut patterns = Self::new(values, shape[1], patch_shape)?;
        patterns.is_single = archive.is_single(name, 2);
        Ok(patterns)
    }
}
