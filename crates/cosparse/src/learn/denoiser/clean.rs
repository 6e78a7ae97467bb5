//! Examples made of clean pictures: grey, colour, complex and slices of a volume, in white noise.

use num_complex::Complex32;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use super::crops::{Album, Crop, SIDE};
use crate::array::{Stack, as_opponents};
use crate::linalg::random::{Generator, gaussian};
use crate::linalg::vector::add_scaled;
use crate::model::cascade::Conditions;
use crate::model::cascade::map::mirror;

const AREA: usize = SIDE * SIDE;

/// Noise levels as shares of an image's range, and how often each span is drawn. The faintest
/// teaches the cascade to leave a nearly clean image alone.
const LEVELS: [(f32, [f32; 2]); 4] = [
    (0.72, [0.05, 0.2]),
    (0.21, [0.012, 0.05]),
    (0.04, [0.2, 0.6]),
    (0.03, [0.001, 0.012]),
];

#[derive(Clone, Copy)]
enum Kind {
    Grey,
    Colour,
    Complex,
    Slices,
}

/// How often each is drawn. A grey picture gives a grey crop in place of a coloured one.
const KINDS: [(f32, Kind); 4] = [
    (0.43, Kind::Grey),
    (0.45, Kind::Colour),
    (0.07, Kind::Complex),
    (0.05, Kind::Slices),
];

/// A picture scaled so that all but its outliers lie between 0 and 1. `None` if it is constant.
pub(super) fn scaled(picture: &Stack<f64>) -> Option<Stack> {
    let (mut sorted, len) = (picture.values.clone(), picture.values.len());
    let mut ranked = |rank| *sorted.select_nth_unstable_by(rank, f64::total_cmp).1;
    let mut ranges = [len / 1000, 0]
        .into_iter()
        .map(|outliers| (ranked(outliers), ranked(len - 1 - outliers)));
    let (low, high) = ranges.find(|(low, high)| low < high)?;
    let scale = |value: &f64| ((value - low) / (high - low)).clamp(-100.0, 100.0) as f32;
    Some(Stack {
        shape: picture.shape,
        values: picture.values.iter().map(scale).collect(),
    })
}

/// A noisy crop for a cascade that sees so many planes together.
pub(super) fn draw(album: &Album, planes: usize, rng: &mut Generator) -> Crop {
    let (mut noisy, conditions) = match chosen(&KINDS, rng) {
        Kind::Colour if planes > 1 => (colour(album, rng), Conditions::default()),
        Kind::Complex if planes > 1 => (complex(album, rng), Conditions::default()),
        Kind::Slices if planes > 1 => (slices(album, rng), Conditions::slices()),
        _ => (grey(album, rng), Conditions::default()),
    };
    let [low, high] = chosen(&LEVELS, rng).map(f32::sqrt);
    // Squaring favours the low end much as a logarithmic scale does, and rounds alike on every platform.
    let level = (low + (high - low) * rng.random::<f32>()).powi(2);
    let noise: Vec<f32> = gaussian(rng, noisy.len());
    (noisy.iter_mut().zip(&noise)).for_each(|(value, noise)| *value = *value / level + noise);
    Crop {
        noisy,
        noise,
        conditions,
    }
}

fn chosen<T: Copy>(chances: &[(f32, T)], rng: &mut Generator) -> T {
    let mut share: f32 = rng.random();
    let found = chances.iter().find(|(chance, _)| {
        share -= chance;
        share < 0.0
    });
    found.unwrap_or(&chances[0]).1
}

/// The planes of a crop. Flat ones teach little, so this is mostly the busier of two.
fn planes(album: &Album, rng: &mut Generator) -> Vec<f32> {
    let [first, second] = [(); 2].map(|()| album.draw(rng).0);
    let is_busier = rng.random::<f32>() < 0.8 && second.detail() > first.detail();
    let window = if is_busier { second } else { first };
    window.cut(window.picture)
}

/// Any mix of the colours.
fn grey(album: &Album, rng: &mut Generator) -> Vec<f32> {
    let (values, mut grey) = (planes(album, rng), vec![0.0; AREA]);
    let weights = Vec::from_iter(values.chunks(AREA).map(|_| 0.01 + rng.random::<f32>()));
    for (plane, weight) in values.chunks(AREA).zip(&weights) {
        add_scaled(&mut grey, weight / weights.iter().sum::<f32>(), plane);
    }
    grey
}

/// Sometimes with its colours exchanged, or more or less saturated.
fn colour(album: &Album, rng: &mut Generator) -> Vec<f32> {
    let values = planes(album, rng);
    let mut colours = Vec::from_iter(values.chunks(AREA));
    if colours.len() == 1 {
        return values;
    }
    let mut saturation = 1.0;
    if rng.random::<f32>() < 0.25 {
        colours.shuffle(rng);
        saturation = 1.6 * rng.random::<f32>();
    }
    let mut sources = as_opponents(&colours);
    (sources[AREA..].iter_mut()).for_each(|value| *value *= saturation);
    sources
}

/// A picture under a smooth phase, which may be nearly constant; or now and then two pictures.
fn complex(album: &Album, rng: &mut Generator) -> Vec<f32> {
    let mut parts = grey(album, rng);
    if rng.random::<f32>() < 0.15 {
        parts.extend(grey(album, rng));
        return parts;
    }
    // Scans are black in places.
    let (black, bend) = (
        0.4 * rng.random::<f32>().powi(2),
        rng.random::<f32>().powi(2),
    );
    let mut terms: [Complex32; 6] = std::array::from_fn(|_| {
        Complex32::new(rng.sample(StandardNormal), rng.sample(StandardNormal))
    });
    if rng.random::<f32>() < 0.3 {
        terms[0] = 1.0.into();
    }
    parts.resize(2 * AREA, 0.0);
    for at in 0..AREA {
        let [y, x] = [at / SIDE, at % SIDE].map(|i| bend * (2.0 * i as f32 / SIDE as f32 - 1.0));
        let powers = [1.0, x, y, x * x, x * y, y * y];
        let turn: Complex32 = terms.iter().zip(powers).map(|(term, by)| term * by).sum();
        let value = turn * ((parts[at] - black).max(0.0) / (turn.norm_sqr() + 1e-3).sqrt());
        (parts[at], parts[AREA + at]) = (value.re, value.im);
    }
    parts
}

/// Three slices of a volume: the sum of two pictures that each drift and fade, and sometimes of
/// detail that is a slice's own.
fn slices(album: &Album, rng: &mut Generator) -> Vec<f32> {
    let (mut slices, speed, share) = (
        vec![0.0; 3 * AREA],
        1.5 * rng.random::<f32>(),
        rng.random::<f32>().powi(2),
    );
    for weight in [1.0 - share / 2.0, share / 2.0] {
        let picture = grey(album, rng);
        let [down, across, fade] = [(); 3].map(|()| speed * rng.sample::<f32, _>(StandardNormal));
        for (slice, time) in slices.chunks_mut(AREA).zip([-1.0, 0.0, 1.0]) {
            // The middle slice lies between pixels too, so that it is no sharper than the others.
            let shift = [0.3 + time * down, 0.3 + time * across];
            add_shifted(slice, weight * (1.0 + 0.1 * time * fade), &picture, shift);
        }
    }
    if rng.random::<f32>() < 0.3 {
        let weight = rng.random::<f32>().powi(2);
        (slices.chunks_mut(AREA)).for_each(|slice| add_scaled(slice, weight, &grey(album, rng)));
    }
    as_opponents(&Vec::from_iter(slices.chunks(AREA)))
}

fn add_shifted(sums: &mut [f32], weight: f32, picture: &[f32], shift: [f32; 2]) {
    let [rows, columns] = shift.map(|shift| {
        let (whole, part) = (shift.floor() as isize, shift - shift.floor());
        [(whole, 1.0 - part), (whole + 1, part)]
    });
    for (down, first) in rows {
        for (across, second) in columns {
            for (at, sum) in sums.iter_mut().enumerate() {
                let (y, x) = ((at / SIDE) as isize + down, (at % SIDE) as isize + across);
                *sum += weight * first * second * picture[mirror(y, SIDE) * SIDE + mirror(x, SIDE)];
            }
        }
    }
}
