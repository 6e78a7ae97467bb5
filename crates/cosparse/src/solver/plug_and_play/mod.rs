//! Solves `y = A x + noise` with a denoiser `D` as the prior, at a noise level that falls.
//!
//! [`Admm`] finds a mode of the posterior, and [`Sampler`] its mean, from draws. Both alternate `D`
//! with the one [data step](DataTerm). [`Relaxed`] is the short loop for complex images in white noise.

mod admm;
mod data;
mod relaxed;
mod sampler;

pub use admm::Admm;
pub use data::DataTerm;
pub use relaxed::Relaxed;
pub use sampler::{Darkness, Sampler};

use crate::array::{Planes, Stack, Tile};
use crate::denoiser::{Purpose, Sources};
use crate::{Monitor, Result};

/// The denoiser's first level, as a share of the contrast: 40 grey levels of 255.
pub const FIRST_LEVEL: f64 = 0.16;

/// `count` levels that fall geometrically from `first` to `last`.
pub fn falling(first: f64, last: f64, count: usize) -> impl Iterator<Item = f64> {
    (0..count)
        .map(move |round| first * (last / first).powf(round as f64 / (count.max(2) - 1) as f64))
}

/// Writes what the denoiser removes from `noisy`, at a level and in a round, within some tiles.
fn find_noise(
    (sources, tiles): (&Sources, &[Tile]),
    noisy: &Stack,
    (level, round): (f64, usize),
    removed: &mut Stack,
    monitor: &dyn Monitor,
) -> Result<()> {
    for tile in tiles {
        let noise = sources.noise((noisy, &tile.outer), level, Purpose::Round(round), monitor)?;
        for (removed, found) in removed.planes_mut().zip(noise.planes()) {
            for (start, within) in tile
                .inner
                .lines(noisy.shape())
                .zip(tile.inner_within([0; 3]).lines(noise.shape))
            {
                let line = removed[start..][..tile.inner.width()].iter_mut();
                line.zip(&found[within..])
                    .for_each(|(out, noise)| *out = level as f32 * noise);
            }
        }
    }
    Ok(())
}
