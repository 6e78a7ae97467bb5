//! An array as a mask, a blur kernel or training data, by the conventions of its medium.

use cosparse::model::Grid;

use super::{Array, Medium, Values, each};

impl Array {
    /// The mask's shape, and which entries are not zero. A pixel counts if any of its colours does,
    /// unless it is fully transparent.
    pub fn to_mask(&self) -> (Vec<usize>, Vec<bool>) {
        let mut shape = self.shape.clone();
        let is_coloured = self.metadata.channels && self.metadata.medium == Medium::Picture;
        let channels = shape.pop_if(|_| is_coloured).unwrap_or(1);
        let step = channels * self.parts();
        let colours = step - usize::from(self.metadata.alpha);
        let is_marked = |start: usize| {
            let is_visible = colours == step || self.values.get(start + colours) != 0.0;
            is_visible && (start..start + colours).any(|i| self.values.get(i) != 0.0)
        };
        let starts = (0..self.values.len()).step_by(step);
        (shape, starts.map(is_marked).collect())
    }

    /// The shape and the weights of a real kernel. A picture's levels have no meaningful scale, so
    /// they are made to add up to 1.
    pub fn into_kernel(mut self) -> (Vec<usize>, Vec<f64>) {
        self.mix_channels();
        let mut weights = self.entries::<f64>().to_vec();
        let sum: f64 = weights.iter().sum();
        if self.metadata.medium == Medium::Picture && sum != 0.0 {
            weights.iter_mut().for_each(|weight| *weight /= sum);
        }
        (self.shape, weights)
    }

    /// A real array's samples, without a copy, as the trainers take them.
    pub fn grid(&self) -> Grid<'_> {
        each!(&self.values, numbers => Grid::new(&numbers[..], &self.shape))
    }

    /// Averages a picture's colours, or a sound's channels. Returns whether there were several.
    pub fn mix_channels(&mut self) -> bool {
        if !self.metadata.channels || self.metadata.medium == Medium::Numbers {
            return false;
        }
        let step = self.shape.pop().unwrap_or(1);
        let (count, all) = (step - usize::from(self.metadata.alpha), &self.values);
        let mean = |i: usize| (0..count).map(|c| all.get(i * step + c)).sum::<f64>() / count as f64;
        self.values = Values::floats(all.is_single(), (0..all.len() / step).map(mean));
        (self.metadata.channels, self.metadata.alpha) = (false, false);
        count > 1
    }

    /// Makes NaN of the numbers that [`Array::holes`] found in an array of the same size.
    pub fn restore_holes(&mut self, holes: &[bool]) {
        let mut holes = holes.iter();
        (self.values).update(|value| {
            if holes.next() == Some(&true) {
                f64::NAN
            } else {
                value
            }
        });
    }

    /// Which numbers are NaN, if any is. A complex entry has two.
    pub fn holes(&self) -> Option<Vec<bool>> {
        self.values.position(f64::is_nan)?;
        Some(self.values.iter().map(f64::is_nan).collect())
    }
}
