//! The cascade as a denoiser.

use super::{Denoiser, Purpose, each_plane};
use crate::Monitor;
use crate::Result;
use crate::array::{Planes, Shape, Stack, Tiling};
use crate::model::cascade::aligned::Recycler;
use crate::model::cascade::map::mirror;
use crate::model::cascade::patches::Pictures;
use crate::model::cascade::{Cascade, Conditions};
use crate::runtime::check;

pub(super) struct Photograph {
    cascade: Cascade,
    _recycler: Recycler,
}

impl Denoiser for Photograph {
    fn name(&self) -> &'static str {
        "cascade"
    }

    fn tiling(&self) -> Tiling {
        let cell = self.cascade.network().design.cell();
        Tiling {
            core: [1, 512, 512],
            margin: [0, 48, 48],
            step: [1, cell, cell],
        }
    }

    fn descent(&self) -> (usize, f64) {
        (24, 0.02)
    }

    fn noise(&self, block: &Stack, purpose: Purpose, monitor: &dyn Monitor) -> Result<Stack> {
        self.conditioned_noise(block, Conditions::default(), purpose, monitor)
    }

    fn takes_conditions(&self) -> bool {
        self.cascade.network().design.conditions > 0
    }

    fn conditioned_noise(
        &self,
        block: &Stack,
        conditions: Conditions,
        purpose: Purpose,
        monitor: &dyn Monitor,
    ) -> Result<Stack> {
        let shape = block.shape;
        let noise = |planes: &[f32]| self.estimate(planes, shape, conditions, purpose, monitor);
        // A plane that is flat has no noise, which the cascade would not expect beside others that do.
        let varies = |plane: &[f32]| plane.iter().any(|&value| value != plane[0]);
        match block.count() <= self.cascade.network().design.planes && block.planes().all(varies) {
            true => noise(&block.values).map(|values| Stack { shape, values }),
            false => each_plane(self, block, &noise),
        }
    }
}

impl Photograph {
    pub fn new(cascade: Cascade) -> Self {
        Self {
            cascade,
            _recycler: Recycler::new(),
        }
    }

    /// The noise in some planes that the cascade sees together.
    fn estimate(
        &self,
        planes: &[f32],
        shape: Shape,
        conditions: Conditions,
        purpose: Purpose,
        monitor: &dyn Monitor,
    ) -> Result<Vec<f32>> {
        let [_, height, width] = shape;
        let pictures = Pictures {
            values: planes,
            planes: planes.len() / (height * width),
            height,
            width,
        };
        let views = match purpose {
            Purpose::Round(round) => &[round][..],
            Purpose::Final => &[0, 7],
        };
        let mut noise = vec![0.0; planes.len()];
        for &view in views {
            check(monitor)?;
            let share = 1.0 / views.len() as f32;
            self.add_view(view, pictures, conditions, (share, &mut noise));
        }
        Ok(noise)
    }

    /// Adds a share of the cascade's estimate on one of a picture's eight turns and flips.
    ///
    /// Each view also shifts the picture on the cascade's grid, so that their errors differ more.
    fn add_view(
        &self,
        view: usize,
        picture: Pictures,
        conditions: Conditions,
        (share, sums): (f32, &mut [f32]),
    ) {
        let (network, len) = (self.cascade.network(), picture.height * picture.width);
        let axis = |len: usize, stride: usize, shift: usize, flip: bool| {
            let padded = 0..(shift + len).next_multiple_of(network.design.cell());
            let positions = padded.map(|at| at as isize - shift as isize);
            let mut sources: Vec<_> = positions
                .map(|at| (mirror(at, len) * stride, (0..len as isize).contains(&at)))
                .collect();
            if flip {
                sources.reverse();
            }
            sources
        };
        let mut rows = axis(picture.height, picture.width, view % 4, view & 2 != 0);
        let mut columns = axis(picture.width, 1, (view + view / 4 * 2) % 4, view & 4 != 0);
        if view & 1 != 0 {
            std::mem::swap(&mut rows, &mut columns);
        }
        let mut values = Vec::with_capacity(picture.planes * rows.len() * columns.len());
        for plane in picture.values.chunks_exact(len) {
            for (row, _) in &rows {
                values.extend(columns.iter().map(|(column, _)| plane[row + column]));
            }
        }
        let seen = Pictures {
            values: &values,
            planes: picture.planes,
            height: rows.len(),
            width: columns.len(),
        };
        let found = network.noise(seen, &[conditions.in_planes(picture.planes)], None);
        let found = found.chunks_exact(rows.len() * columns.len());
        for (sums, found) in sums.chunks_exact_mut(len).zip(found) {
            let lines = found.chunks_exact(columns.len()).zip(&rows);
            for (line, (row, _)) in lines.filter(|(_, row)| row.1) {
                for (value, (column, _)) in line.iter().zip(&columns).filter(|(_, own)| own.1) {
                    sums[row + column] += share * value;
                }
            }
        }
    }
}
