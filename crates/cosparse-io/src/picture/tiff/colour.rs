//! Turning a page's stored samples into grey or RGB levels.

use crate::array::{Array, Element, Values};
use crate::error::{Result, require};
use crate::picture::{FROM_INKS, is_grey, picture};
use crate::{limits, memory};

/// The shares of red, green and blue in luma, by default.
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];
/// The codes for black and white in luma, then for zero and the most in each chroma, by default.
const CODES: [f64; 6] = [0.0, 255.0, 128.0, 255.0, 128.0, 255.0];

/// A colour map lists all reds, then greens, then blues, in 16 bits.
pub(super) fn look_up(indices: &Array, map: &[u16]) -> Result<Array> {
    let size = map.len() / 3;
    let is_valid = |index| (0.0..size as f64).contains(&index);
    require!(
        !indices.metadata.channels
            && indices.metadata.element.is_integer()
            && indices.values.iter().all(is_valid),
        "a pixel is not in the palette"
    );
    let channels = if is_grey((0..size).map(|i| [0, 1, 2].map(|c| map[c * size + i]))) {
        1
    } else {
        3
    };
    // Some writers leave 8-bit levels unscaled.
    let shift = if map.iter().all(|&level| level < 256) {
        0
    } else {
        8
    };
    let count = limits::entries(&[indices.size(), channels])?;
    let values = Values::Bytes(memory::collect((0..count).map(|i| {
        (map[i % channels * size + indices.values.get(i / channels) as usize] >> shift) as u8
    })));
    Ok(picture(
        indices.shape.clone(),
        channels,
        Element::Unsigned(1),
        values,
    ))
}

/// Levels of fewer than 8 bits run up to 255 too, as they do from a PNG.
pub(super) fn stretched(mut array: Array, bits: usize) -> Array {
    if bits < 8 {
        let white = (1 << bits) - 1;
        let stretch = |level: u8| ((u32::from(level) * 255 + white / 2) / white) as u8;
        (array.values.bytes_mut().iter_mut()).for_each(|level| *level = stretch(*level));
    }
    array
}

/// Divides out an opacity that was multiplied into the colours.
pub(super) fn straightened(array: Array) -> Array {
    let (channels, white) = (array.shape[2], white(&array));
    recoloured(array, channels, |pixel, channel| {
        match pixel[channels - 1] {
            opacity if opacity > 0.0 && channel < channels - 1 => pixel[channel] * white / opacity,
            _ => pixel[channel],
        }
    })
}

/// The plain conversion, without a colour profile.
pub(super) fn from_inks(mut array: Array) -> Result<Array> {
    let (alpha, white) = (usize::from(array.metadata.alpha), white(&array));
    require!(
        array.shape.get(2) == Some(&(4 + alpha)),
        "its inks are not the four of CMYK"
    );
    array.metadata.change = Some(FROM_INKS);
    Ok(recoloured(
        array,
        3 + alpha,
        |pixel, channel| match channel {
            3 => pixel[4],
            _ => (white - pixel[channel]) * (white - pixel[3]) / white,
        },
    ))
}

pub(super) fn from_luma(
    array: Array,
    shares: Option<[f64; 3]>,
    codes: Option<[f64; 6]>,
) -> Result<Array> {
    let ([red, green, blue], codes) = (shares.unwrap_or(LUMA), codes.unwrap_or(CODES));
    require!(
        array.metadata.element == Element::Unsigned(1)
            && array.shape.get(2) == Some(&3)
            && green > 0.0
            && codes.chunks(2).all(|c| c[0] < c[1]),
        "its kind of YCbCr is not supported"
    );
    Ok(recoloured(array, 3, |pixel, channel| {
        let decoded = |c: usize, span: f64| {
            (pixel[c] - codes[2 * c]) * span / (codes[2 * c + 1] - codes[2 * c])
        };
        let (luma, chroma) = (decoded(0, 255.0), [decoded(1, 127.0), decoded(2, 127.0)]);
        let (r, b) = (
            luma + chroma[1] * (2.0 - 2.0 * red),
            luma + chroma[0] * (2.0 - 2.0 * blue),
        );
        [r, (luma - red * r - blue * b) / green, b][channel]
    }))
}

fn white(array: &Array) -> f64 {
    match array.metadata.element {
        Element::Float(_) => 1.0,
        element => element.range().1,
    }
}

/// A picture of so many channels, whose every level follows from the old pixel's.
fn recoloured(mut array: Array, channels: usize, level: impl Fn(&[f64], usize) -> f64) -> Array {
    let (old, element) = (&array.values, array.metadata.element);
    let (mut pixel, (least, greatest)) = (vec![0.0; array.shape[2]], element.range());
    let levels = (0..old.len() / pixel.len() * channels).map(|index| {
        if index % channels == 0 {
            let start = index / channels * pixel.len();
            (pixel.iter_mut().zip(start..)).for_each(|(sample, at)| *sample = old.get(at));
        }
        match level(&pixel, index % channels) {
            level if element.is_integer() => level.round_ties_even().clamp(least, greatest),
            level => level,
        }
    });
    array.values = old.of_same_type(levels);
    array.shape[2] = channels;
    array
}
