//! Random noisy crops of the training images.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::linalg::random::Generator;
use crate::model::cascade::map::mirror;

/// The side of a crop.
pub(super) const SIDE: usize = 64;

/// Noise levels as shares of an image's range, and how often each span is drawn. The faintest
/// teaches the cascade to leave a nearly clean image alone.
const LEVELS: [(f32, [f32; 2]); 3] = [
    (0.78, [0.05, 0.22]),
    (0.19, [0.012, 0.05]),
    (0.03, [0.001, 0.012]),
];

/// A grey image, scaled so that all but its outliers lie between 0 and 1.
pub(super) struct Picture {
    values: Vec<f32>,
    width: usize,
}

impl Picture {
    /// `None` if the image is constant.
    pub fn new(values: Vec<f64>, width: usize) -> Option<Self> {
        let mut sorted = values.clone();
        let mut ranked = |rank| *sorted.select_nth_unstable_by(rank, f64::total_cmp).1;
        let mut ranges = [values.len() / 1000, 0]
            .into_iter()
            .map(|outliers| (ranked(outliers), ranked(values.len() - 1 - outliers)));
        let (low, high) = ranges.find(|(low, high)| low < high)?;
        let scaled = values
            .iter()
            .map(|value| ((value - low) / (high - low)).clamp(-100.0, 100.0) as f32);
        Some(Self {
            values: scaled.collect(),
            width,
        })
    }
}

/// Draws crops, from each picture in proportion to its area.
pub(super) struct Crops {
    pictures: Vec<Picture>,
    /// The pixels in all the pictures up to each one.
    ends: Vec<u64>,
}

impl Crops {
    pub fn new(pictures: Vec<Picture>) -> Self {
        let mut total = 0;
        let ends = pictures.iter().map(|picture| {
            total += picture.values.len() as u64;
            total
        });
        Self {
            ends: ends.collect(),
            pictures,
        }
    }

    /// A crop, turned or flipped, in units of its noise level; and the noise that was added to it.
    pub fn draw(&self, rng: &mut Generator) -> (Vec<f32>, Vec<f32>) {
        let pixel = rng.random_range(0..self.ends[self.ends.len() - 1]);
        let Picture { values, width } =
            &self.pictures[self.ends.partition_point(|&end| end <= pixel)];
        let [rows, columns] = [values.len() / width, *width].map(|len| span(len, rng));
        let (transpose, level) = (rng.random::<bool>(), noise_level(rng));
        let noise: Vec<f32> = (0..SIDE * SIDE)
            .map(|_| rng.sample(StandardNormal))
            .collect();
        let noisy = noise.iter().enumerate().map(|(at, noise)| {
            let (i, j) = if transpose {
                (at % SIDE, at / SIDE)
            } else {
                (at / SIDE, at % SIDE)
            };
            values[rows[i] * width + columns[j]] / level + noise
        });
        (noisy.collect(), noise)
    }
}

/// A crop's indices along one axis, in either direction. A short axis is mirrored.
fn span(len: usize, rng: &mut Generator) -> [usize; SIDE] {
    let start = rng.random_range(0..=len.saturating_sub(SIDE) as u64) as usize;
    let mut indices = std::array::from_fn(|i| mirror((start + i) as isize, len));
    if rng.random() {
        indices.reverse();
    }
    indices
}

fn noise_level(rng: &mut Generator) -> f32 {
    let mut share: f32 = rng.random();
    let chosen = LEVELS.iter().find(|(chance, _)| {
        share -= chance;
        share < 0.0
    });
    let [low, high] = chosen.unwrap_or(&LEVELS[0]).1;
    // Squaring favours the low end much as a logarithmic scale does, and rounds alike on every platform.
    let root = low.sqrt() + (high.sqrt() - low.sqrt()) * rng.random::<f32>();
    root * root
}
