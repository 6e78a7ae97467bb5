//! What a cascade is told besides the pixels: what its planes are, and the noise that was learned.
//!
//! A cascade is trained on what the library learns of each example's noise, and not on the truth
//! about it. So it also learns how far to trust these numbers.

use crate::array::{Meaning, opponents};
use crate::noise::{Correlated, Likelihood};

pub(crate) const CONDITIONS: usize = 16;

/// Where each number lies. All are zero for colours in white noise.
const ONE_PLANE: usize = 0;
const TWO_PLANES: usize = 1;
const SLICES: usize = 2;
const JPEG: usize = 3;
const SHAPED: usize = 4;
const BRIGHTNESS: usize = 5;
const COLOUR: usize = 10;
const IMBALANCE: usize = 15;
/// The frequencies at which a spectrum is read, as shares of the highest.
const BANDS: [f64; 5] = [0.95, 0.65, 0.4, 0.2, 0.08];
/// A spectrum is told by its bands alone if no direction, and no higher band, stands out by more than this.
const UNEVEN: f64 = 3.0;
/// Below this share of its peak or of the brightness's, the shape of a spectrum does not matter.
const FAINT: f64 = 0.1;

/// A description of noise whose root mean square is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions(pub(crate) [f32; CONDITIONS]);

impl Conditions {
    /// White noise, in three neighbouring slices that are mixed as colours are.
    pub(crate) fn slices() -> Self {
        let mut conditions = Self::default();
        conditions.0[SLICES] = 1.0;
        conditions
    }

    /// A picture's noise, unless it is plain white noise in each source.
    pub(crate) fn of(noise: &Likelihood) -> Option<Self> {
        let jpeg = noise.terms().find(|term| term.name() == "jpeg");
        let spectrum = noise.spectrum();
        let is_shaped = spectrum.is_some_and(|spectrum| !spectrum.is_white());
        (is_shaped || jpeg.is_some()).then_some(())?;
        let mut numbers = [0.0; CONDITIONS];
        let level = noise.level(noise.brightness).max(f64::MIN_POSITIVE);
        numbers[JPEG] = jpeg.map_or(0.0, |term| 2.0 * term.std(0.0) / level);
        numbers[SHAPED] = is_shaped.into();
        if let Some(spectrum) = spectrum {
            // Much like a logarithm, but bounded.
            let ratio = |a: f64, b: f64| 3.0 * (a - b) / (a + b).max(f64::MIN_POSITIVE);
            for (band, frequency) in BANDS.into_iter().enumerate() {
                let [first, second, third] = [0, 1, 2].map(|at| spectrum.radial(at, frequency));
                numbers[BRIGHTNESS + band] = ratio(first, spectrum.gain());
                numbers[COLOUR + band] = ratio((second + third) / 2.0, spectrum.gain());
                numbers[IMBALANCE] += ratio(second, third) / BANDS.len() as f64;
            }
        }
        Some(Self(numbers.map(|number| number as f32)))
    }

    /// Whether they say all that matters of a noise, and it is of a kind that training meets: in grey
    /// or in colour, much the same in all directions, and no stronger in fine detail than in coarse.
    pub(crate) fn can_describe(noise: &Likelihood, meaning: Meaning, planes: usize) -> bool {
        let is_colour = |spectrum: &Correlated| {
            spectrum.mixing().is_none_or(|mixing| {
                let own = (0..3).flat_map(|source| mixing.unmixing(source));
                (own.zip(opponents().concat())).all(|(own, usual)| (own - usual).abs() < 1e-6)
            })
        };
        let is_plain = |spectrum: &Correlated, source: usize| {
            let faint = FAINT * spectrum.peak(source).max(spectrum.peak(0));
            let mut coarser = spectrum.deviation(source, [0.0; 3]).max(faint);
            (1..=16).all(|step| {
                let (along, across) =
                    (f64::from(step) / 16.0, f64::from(step) / 16.0 / 2f64.sqrt());
                let around = [[0.0, along, 0.0], [0.0, 0.0, along], [0.0, across, across]]
                    .map(|frequency| spectrum.deviation(source, frequency).max(faint));
                let [least, most] =
                    [f64::min, f64::max].map(|pick| pick(pick(around[0], around[1]), around[2]));
                coarser = coarser.min(most);
                most <= UNEVEN * least.min(coarser)
            })
        };
        // To the cascade a staircase looks like a drawing with no noise at all.
        let is_staircase = noise.has("rounded") && !noise.has("jpeg");
        (planes == 1 || meaning == Meaning::Colour)
            && !is_staircase
            && noise.spectrum().is_none_or(|spectrum| {
                (planes == 1 || is_colour(spectrum))
                    && (0..planes).all(|source| is_plain(spectrum, source))
            })
    }

    /// The same noise in so many planes.
    pub(crate) fn in_planes(mut self, count: usize) -> Self {
        self.0[ONE_PLANE] = (count == 1).into();
        self.0[TWO_PLANES] = (count == 2).into();
        if count == 1 {
            self.0[COLOUR..].fill(0.0);
        }
        self
    }
}
