//! Where in k-space the samples lie.

use crate::array::{Shape, from_origin, size};
use crate::operator::{Fourier, Nufft};
use crate::{Operator, Result, c32};

/// The frequencies that each coil measures.
pub(super) struct Sampling {
    pub shape: Shape,
    /// In cycles across the field of view.
    pub points: Vec<[f64; 3]>,
    /// Off the grid, what `operator` multiplies each sample by. Where a trajectory crowds, its
    /// errors of timing and position do not average out, so those samples must count for less.
    pub gains: Option<Vec<f32>>,
    pub operator: Box<dyn Operator<c32>>,
}

impl Sampling {
    /// The places of a centred grid that are kept, in row-major order.
    pub fn grid(shape: Shape, keep: &[bool]) -> Result<Self> {
        let kept = (0..keep.len()).filter(|&at| keep[at]);
        Ok(Self {
            shape,
            points: kept.map(|at| from_origin(shape, at)).collect(),
            gains: None,
            operator: Box::new(Fourier::new(&shape, keep, true)?),
        })
    }

    pub fn trajectory(shape: Shape, points: Vec<[f64; 3]>) -> Result<Self> {
        let mut operator = Nufft::<c32>::new(&shape, points.as_flattened(), &[points.len()])?;
        Ok(Self {
            shape,
            points,
            gains: Some(operator.even_out()),
            operator: Box::new(operator),
        })
    }

    pub fn is_grid(&self) -> bool {
        self.gains.is_none()
    }

    /// Multiplies each coil's samples by the gains.
    pub fn weigh(&self, samples: &mut [c32]) {
        let gains = self.gains.iter().flatten().cycle();
        (samples.iter_mut().zip(gains)).for_each(|(sample, gain)| *sample *= gain);
    }

    /// For each cell of a centred box, a sample that is nearest to it, if any is.
    pub fn cells(&self, sides: Shape) -> Vec<Option<usize>> {
        let mut cells = vec![None; size(sides)];
        for (sample, &point) in self.points.iter().enumerate() {
            if let Some(cell) = cell(sides, point) {
                cells[cell] = Some(sample);
            }
        }
        cells
    }

    /// The sampling of a blurred image of this shape, whose field of view is `zoom` times as wide,
    /// and which of the samples that has.
    pub fn middle(&self, shape: Shape, zoom: [f64; 3]) -> Result<(Self, Vec<usize>)> {
        if self.is_grid() {
            let cells = self.cells(shape);
            let keep = Vec::from_iter(cells.iter().map(Option::is_some));
            return Ok((
                Self::grid(shape, &keep)?,
                cells.into_iter().flatten().collect(),
            ));
        }
        let zoomed = |sample: usize| [0, 1, 2].map(|axis| self.points[sample][axis] * zoom[axis]);
        let inside = (0..self.points.len()).filter(|&sample| cell(shape, zoomed(sample)).is_some());
        let inside = Vec::from_iter(inside);
        let points = inside.iter().map(|&sample| zoomed(sample)).collect();
        Ok((Self::trajectory(shape, points)?, inside))
    }

    /// So many of the samples nearest to the zero frequency, and so many of the farthest.
    pub fn extremes(&self, count: usize) -> [Vec<usize>; 2] {
        let radius = |point: &[f64; 3]| {
            let square = |axis: usize| (point[axis] / self.shape[axis] as f64).powi(2);
            (0..3).map(square).sum::<f64>() as f32
        };
        let mut order = Vec::from_iter(self.points.iter().map(radius).zip(0..));
        [1.0, -1.0].map(|sign: f32| {
            order.select_nth_unstable_by(count - 1, |a, b| (sign * a.0).total_cmp(&(sign * b.0)));
            order[..count].iter().map(|&(_, sample)| sample).collect()
        })
    }
}

/// The row-major cell of a centred box that is nearest to a point, unless that lies outside it.
fn cell(sides: Shape, point: [f64; 3]) -> Option<usize> {
    (0..3).try_fold(0, |cell, axis| {
        let index = point[axis].round() + (sides[axis] / 2) as f64;
        (0.0..sides[axis] as f64)
            .contains(&index)
            .then(|| cell * sides[axis] + index as usize)
    })
}

/// These samples of each coil, of coils that have `len` each.
pub(super) fn picked(samples: &[c32], len: usize, chosen: &[usize]) -> Vec<c32> {
    let coils = samples.chunks(len);
    coils
        .flat_map(|coil| chosen.iter().map(|&at| coil[at]))
        .collect()
}
