//! A time series of volumes, taken one volume at a time.

use super::{Array, Role};

impl Array {
    /// The axis of time, if the file names one and there are three of space besides.
    pub fn series_axis(&self) -> Option<usize> {
        let long = |role| {
            (0..self.shape.len())
                .filter(move |&axis| self.shape[axis] > 1 && self.metadata.axis(axis).role == role)
        };
        long(Role::Time)
            .next()
            .filter(|_| long(Role::Space).count() == 3)
    }

    /// Replaces the part at each index of an axis by another of its shape. All results must be of one
    /// type, and the first gives the metadata.
    pub fn map_along<E>(
        self,
        axis: usize,
        mut change: impl FnMut(Self) -> Result<Self, E>,
    ) -> Result<Self, E> {
        let mut order = Vec::from_iter(0..self.shape.len());
        order[..=axis].rotate_right(1);
        let whole = self.permuted(&order);
        let size = whole.values.len() / whole.shape[0];
        let mut part = |index: usize| {
            let mut metadata = whole.metadata.clone();
            metadata.axes.clear();
            change(Self {
                shape: whole.shape[1..].into(),
                values: whole.values.select(index * size..(index + 1) * size),
                complex: whole.complex,
                metadata,
            })
        };
        let mut result = part(0)?;
        for index in 1..whole.shape[0] {
            result.values.append(&part(index)?.values);
        }
        (result.shape, result.metadata.axes) = (whole.shape, whole.metadata.axes);
        order.sort_unstable();
        order[..=axis].rotate_left(1);
        Ok(result.permuted(&order))
    }
}
