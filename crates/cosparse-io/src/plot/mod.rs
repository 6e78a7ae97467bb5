//! Plots, as SVG.

mod canvas;
mod decay;
mod noise;

use cosparse::noise::Noise;
use cosparse::prior::Compressibility;

/// Draws the sorted magnitudes, the best prior with its 95% band, and the power law.
pub fn decay_svg(analysis: &Compressibility, title: &str) -> String {
    canvas::svg(&[(decay::HEIGHT, &|area| decay::draw(area, analysis, title))])
}

/// Draws the noise's deviation against brightness and against frequency, for its first four channels.
pub fn noise_svg(noise: &Noise) -> String {
    canvas::svg(&[(noise::HEIGHT, &|area| noise::draw(area, noise))])
}

/// Draws the one above the other.
pub fn decay_and_noise_svg(analysis: &Compressibility, title: &str, noise: &Noise) -> String {
    canvas::svg(&[
        (decay::HEIGHT, &|area| decay::draw(area, analysis, title)),
        (noise::HEIGHT, &|area| noise::draw(area, noise)),
    ])
}
