//! What noise is learned from: an excerpt of the array, and the spectra of its patches.

use super::patches::Patches;
use super::{spikes, white};
use crate::array::{Meaning, Mixing, Planes, Region, Shape, Stack, point, quantile, rank, size};

/// A sixteenth of a large array is read, in blocks, but no fewer and no more samples than these.
const EXCERPT: (usize, usize) = (1 << 18, 1 << 20);
/// For each number of axes, the side of those blocks, of the one in the middle, and of a patch.
const BLOCKS: [usize; 4] = [1, 4096, 64, 16];
const MIDDLE: [usize; 4] = [1, 4096, 256, 32];
const SIDES: [usize; 4] = [1, 64, 8, 4];
/// The levels in fewer patches than this differ by chance.
const FEWEST: usize = 9;

/// A blur's taps, which add up to 1, and their shape.
pub type Taps<'a> = (&'a [f64], Shape);

/// What the planes of one group show of their noise.
pub struct Evidence<'a> {
    pub meaning: Meaning,
    pub blocks: Vec<Stack<f64>>,
    /// The least and the greatest sample of the whole.
    pub bounds: (f64, f64),
    /// The first plane's sample of the whole, in order.
    pub sorted: Vec<f64>,
    /// The mean of all planes, but for wild samples.
    pub brightness: f64,
    /// The span from dark to bright, in which patches are measured so that nothing overflows.
    pub contrast: f64,
    /// The sources of the noise: those that suit a prior, unless the planes share their noise.
    pub mixing: Mixing,
    pub shares_noise: bool,
    /// The deviation of the white noise in each source.
    pub levels: Vec<f64>,
    pub patches: Patches,
    /// The share of the samples that were taken out as outliers, if they were looked for.
    pub outliers: Option<f64>,
    /// The blur that the signal has gone through, if one is known, and a larger block to see it in.
    pub blurred: Option<(Taps<'a>, Stack<f64>)>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        planes: &dyn Planes,
        meaning: Meaning,
        has_outliers: bool,
        kernel: Option<Taps<'a>>,
    ) -> Self {
        let shape = planes.shape();
        let mut blocks: Vec<_> = blocks(shape).map(|region| planes.cut(&region)).collect();
        let outliers = has_outliers
            .then(|| blocks.iter_mut().map(spikes::smooth_over).sum::<f64>() / blocks.len() as f64);
        let blurred = kernel.map(|kernel| {
            let mut block = planes.cut(&middle(shape));
            spikes::smooth_over(&mut block);
            (kernel, block)
        });
        let mut sample = planes.sample();
        let mean = |values: &mut Vec<f64>| {
            let (low, high) = (quantile(values, 0.001), quantile(values, 0.999));
            low + (values.iter())
                .map(|value| (value.clamp(low, high) - low) / values.len() as f64)
                .sum::<f64>()
        };
        let brightness = sample
            .iter_mut()
            .map(|values| mean(values) / planes.count() as f64)
            .sum();
        let mut sorted = sample.swap_remove(0);
        sorted.sort_unstable_by(f64::total_cmp);
        let (bounds, contrast) = (planes.bounds(), planes.contrast(meaning));
        let side = shape.map(|len| len.min(SIDES[rank(shape)]));
        // The bounds of complex data turn with its phase.
        let clips = (meaning != Meaning::Complex).then_some(bounds);
        let mut evidence = Self {
            shares_noise: false,
            levels: Vec::new(),
            patches: Patches::cut(&blocks, side, contrast, clips),
            mixing: Mixing::of(planes, meaning),
            meaning,
            blocks,
            bounds,
            sorted,
            brightness,
            contrast,
            outliers,
            blurred,
        };
        evidence.levels = evidence.levels_of(&evidence.mixing);
        evidence
    }

    /// The deviation of the white noise in each of these sources.
    pub fn levels_of(&self, mixing: &Mixing) -> Vec<f64> {
        let level = |source| {
            white::variance(&self.patches, &self.patches.mixed(mixing.unmixing(source))).sqrt()
        };
        (0..self.count())
            .map(|source| self.contrast * level(source))
            .collect()
    }

    /// Whether one of these levels is surely over this multiple of another.
    pub fn are_uneven(&self, levels: &[f64], factor: f64) -> bool {
        self.patches.len() >= FEWEST
            && (levels.iter()).any(|a| levels.iter().any(|b| *a > factor * b))
    }

    /// Takes the noise to come from these sources.
    pub fn share(&mut self, mixing: Mixing) {
        (self.levels, self.shares_noise) = (self.levels_of(&mixing), true);
        self.mixing = mixing;
    }

    pub fn count(&self) -> usize {
        self.blocks[0].count()
    }

    pub fn rank(&self) -> usize {
        rank(self.blocks[0].shape)
    }

    /// The gaps between the first plane's distinct values, from the lowest up.
    pub fn gaps(&self) -> impl Iterator<Item = f64> {
        (self.sorted.windows(2))
            .map(|pair| pair[1] - pair[0])
            .filter(|&gap| gap > 0.0)
    }

    /// The step to which real samples were rounded, if they lie on a lattice.
    pub fn rounding(&self) -> Option<f64> {
        let step = self.gaps().min_by(f64::total_cmp)?;
        let is_whole =
            |gap: f64| gap / step < 1e5 && (gap / step - (gap / step).round()).abs() < 0.01;
        (self.meaning != Meaning::Complex && self.gaps().take(256).all(is_whole)).then_some(step)
    }
}

/// All that is read of an array, besides its bounds and its sample.
pub fn regions(shape: Shape) -> impl Iterator<Item = Region> {
    blocks(shape).chain([middle(shape)])
}

fn middle(shape: Shape) -> Region {
    let side = shape.map(|len| len.min(MIDDLE[rank(shape)]));
    Region::at(
        std::array::from_fn(|axis| (shape[axis] - side[axis]) / 2),
        side,
    )
}

/// The whole, or blocks of a grid.
fn blocks(shape: Shape) -> impl Iterator<Item = Region> {
    // A volume has twice as many patches for each sample.
    let excerpt = (size(shape) / 16).clamp(EXCERPT.0 >> (rank(shape) / 3), EXCERPT.1);
    let side = match size(shape) <= excerpt {
        true => shape,
        false => shape.map(|len| len.min(BLOCKS[rank(shape)])),
    };
    let counts: Shape = std::array::from_fn(|axis| shape[axis] / side[axis]);
    let (total, taken) = (size(counts), size(counts).min(excerpt / size(side)));
    (0..taken).map(move |index| {
        // The jitter keeps the blocks from lining up in a few columns.
        let jitter = (index.wrapping_mul(0x9e37_79b9) >> 12) % (total / taken);
        let place = point(
            counts,
            (index as u128 * total as u128 / taken as u128) as usize + jitter,
        );
        Region::at(std::array::from_fn(|axis| place[axis] * side[axis]), side)
    })
}
