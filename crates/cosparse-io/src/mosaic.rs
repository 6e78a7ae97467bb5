//! A model's rows or atoms, drawn side by side.

use cosparse::model::Patterns;

use crate::picture::png::grey_png;

/// The most patterns drawn.
const MOST_TILES: usize = 4096;
/// Patches are magnified until the picture's longer side is about this long.
const EXTENT: usize = 800;
const MOST_ZOOM: usize = 16;
const GAP: usize = 2;
/// `(width, height)` of a curve's tile.
const CURVE: (usize, usize) = (96, 48);
const BLACK: u8 = 0;
const PAPER: u8 = 245;
const AXIS: u8 = 200;
const BORDER: u8 = 60;

/// A grey picture of patterns, in their order, row by row.
///
/// A patch is a small image in which zero is mid-grey, and a pattern with one axis is a curve. A
/// pattern of unknown shape counts as a square patch if its length allows. Each fills its own
/// range. Only the first 4,096 are drawn.
///
/// ```
/// use cosparse::model::Patterns;
/// use cosparse_io::mosaic::Mosaic;
///
/// let edge = Patterns::new(vec![1.0, -1.0, 1.0, -1.0], 4, Some(vec![2, 2]))?;
/// assert!(Mosaic::new(&edge).to_png().starts_with(b"\x89PNG"));
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mosaic {
    /// Pixels in a row.
    pub width: usize,
    /// Rows of pixels.
    pub height: usize,
    /// Grey levels, row by row.
    pub levels: Vec<u8>,
}

impl Mosaic {
    /// Draws the patterns.
    pub fn new(patterns: &Patterns) -> Self {
        let count = patterns.count().min(MOST_TILES);
        let layout = Layout::of(patterns);
        let (cells_across, cells_down) = layout.map_or(CURVE, |patch| (patch.width(), patch.rows));
        let across = tiles_across(count, cells_across, cells_down);
        let extent = (across * cells_across).max(count.div_ceil(across) * cells_down);
        let zoom = layout.map_or(1, |_| (EXTENT / extent).clamp(1, MOST_ZOOM));
        let (tile_width, tile_height) = (cells_across * zoom, cells_down * zoom);
        let width = across * (tile_width + GAP) + GAP;
        let height = count.div_ceil(across) * (tile_height + GAP) + GAP;
        let mut levels = vec![BORDER; width * height];
        for (tile, pattern) in patterns.iter().take(count).enumerate() {
            let peak = (pattern.iter()).fold(f64::MIN_POSITIVE, |peak, x| peak.max(x.abs()));
            let pattern: Vec<f64> = pattern.iter().map(|value| value / peak).collect();
            let cells = layout.map_or_else(|| curve(&pattern), |patch| patch.shade(&pattern));
            let left = GAP + tile % across * (tile_width + GAP);
            let top = GAP + tile / across * (tile_height + GAP);
            for y in 0..tile_height {
                let line = &mut levels[(top + y) * width + left..][..tile_width];
                for (x, level) in line.iter_mut().enumerate() {
                    *level = cells[y / zoom * cells_across + x / zoom];
                }
            }
        }
        Self {
            width,
            height,
            levels,
        }
    }

    /// The contents of a PNG file.
    pub fn to_png(&self) -> Vec<u8> {
        grey_png(self.width, self.height, &self.levels)
    }
}

/// Makes the picture a little wider than tall, with a full last row if that is close.
fn tiles_across(count: usize, tile_width: usize, tile_height: usize) -> usize {
    let square = (count as f64 * tile_height as f64 / tile_width as f64).sqrt();
    let least = (square.ceil() as usize).clamp(1, count);
    let full = (least..=least + least / 2).find(|&across| count.is_multiple_of(across));
    full.unwrap_or(least)
}

/// How a patch lies in its tile: a volume's slices top to bottom, channels left to right.
#[derive(Clone, Copy)]
struct Layout {
    rows: usize,
    columns: usize,
    channels: usize,
}

impl Layout {
    /// `None` for curves.
    fn of(patterns: &Patterns) -> Option<Self> {
        let (len, side) = (patterns.signal_len(), patterns.signal_len().isqrt());
        let (columns, channels) = match patterns.patch_shape() {
            None if side * side == len => (side, 1),
            None | Some([] | [_] | [1, _] | [_, 1]) => return None,
            Some(&[.., _, columns, channels]) if channels < columns.min(5) => (columns, channels),
            Some(&[.., columns]) => (columns, 1),
        };
        let rows = len / (columns * channels);
        Some(Self {
            rows,
            columns,
            channels,
        })
    }

    fn width(self) -> usize {
        self.columns * self.channels
    }

    fn shade(self, pattern: &[f64]) -> Vec<u8> {
        let cell = |index: usize| {
            let (row, x) = (index / self.width(), index % self.width());
            let value =
                pattern[row * self.width() + x % self.columns * self.channels + x / self.columns];
            (127.5 + 127.5 * value).round() as u8
        };
        (0..pattern.len()).map(cell).collect()
    }
}

/// Draws values in [-1, 1] as a line. Each column spans all the samples that fall in it.
fn curve(pattern: &[f64]) -> Vec<u8> {
    let (width, height) = CURVE;
    let mut cells = vec![PAPER; width * height];
    let row = |value: f64| ((height / 2) as f64 - value * (height / 2 - 3) as f64).round() as usize;
    cells[row(0.0) * width..][..width].fill(AXIS);
    let last = pattern.len() - 1;
    let position = |x: usize| (x * last) as f64 / width as f64;
    let between = |at: f64| {
        let (before, share) = (at as usize, at.fract());
        pattern[before] * (1.0 - share) + pattern[last.min(before + 1)] * share
    };
    for x in 0..width {
        let (start, end) = (position(x), position(x + 1));
        let inside = pattern[start.ceil() as usize..end.ceil() as usize]
            .iter()
            .copied();
        let rows = inside.chain([between(start), between(end)]).map(row);
        let (top, bottom) = rows.fold((height, 0), |(a, b), row| (a.min(row), b.max(row)));
        (top..=bottom).for_each(|y| cells[y * width + x] = BLACK);
    }
    cells
}
