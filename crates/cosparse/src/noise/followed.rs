//! The terms that are found anew in each span of a signal, hum and drifting noise, and when to use them.

use std::sync::Arc;

use super::bursts::{Bursts, Excerpt};
use super::evidence::Evidence;
use super::pauses::{bands, between_tones, floor, steady_floor};
use super::text::Arguments;
use super::{Correlated, Kind, Likelihood, Term, White, hum, spectrum};
use crate::Result;
use crate::array::{Table, mean, quantile, smoothed};
use crate::error::ensure;

/// The usual span, the least and the greatest. Each is a multiple of the least.
const SPANS: [usize; 3] = [1 << 18, 1 << 14, 1 << 22];
/// Noise whose bands, and whose frames, are within this factor of each other is white.
const FLAT: f32 = 1.5;
/// Long frames that find this many times the deviation that patches do have only measured crowded partials.
const CROWDED: f64 = 2.0;
/// The entries in the spectrum that a model shows.
const ENTRIES: usize = 257;

pub(super) const HUM: Kind = Kind {
    name: "hum",
    sets_level: false,
    build: |arguments| Followed::build(HUM.name, arguments),
    learn: learn_hum,
};

pub(super) const DRIFTING: Kind = Kind {
    name: "drifting",
    sets_level: false,
    build: |arguments| Followed::build(DRIFTING.name, arguments),
    learn: |evidence, noise| _ = learn_drift(evidence, noise),
};

/// A part of a signal's noise that is found anew in each span of so many samples.
#[derive(Clone, Copy, Debug)]
struct Followed {
    name: &'static str,
    span: usize,
}

impl Followed {
    fn usual(name: &'static str) -> Self {
        Self {
            name,
            span: SPANS[0],
        }
    }

    fn build(name: &'static str, arguments: &mut Arguments) -> Result<Arc<dyn Term>> {
        let (span, [_, least, most]) = (arguments.number("span", None)?, SPANS);
        ensure!(
            (least as f64..=most as f64).contains(&span),
            "span must be from {least} to {most} samples, but is {span}"
        );
        Ok(Arc::new(Self {
            name,
            span: (span as usize).next_multiple_of(least),
        }))
    }
}

impl Term for Followed {
    fn name(&self) -> &'static str {
        self.name
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        vec![("span", vec![self.span as f64])]
    }

    fn is_gaussian(&self) -> bool {
        true
    }

    fn span(&self) -> Option<usize> {
        Some(self.span)
    }

    fn summary(&self) -> String {
        format!("span={}", self.span)
    }
}

fn learn_hum(evidence: &Evidence, noise: &mut Likelihood) {
    let hums = |mut excerpt: Excerpt| -> Result<bool> {
        let Some(powers) = excerpt.powers(true)? else {
            return Ok(false);
        };
        // Pieces may be too short to resolve the lines one by one.
        let is_whole = excerpt.piece == excerpt.samples.len();
        let has_lines = (is_whole || !hum::lines(&powers).is_empty())
            && (subtract_from(&mut excerpt)? || !is_whole);
        Ok(has_lines && excerpt.bursts(mean(&powers.means()))? != Bursts::None)
    };
    if Excerpt::all(evidence)
        .into_iter()
        .any(|excerpt| matches!(hums(excerpt), Ok(true)))
    {
        noise.insert(Arc::new(Followed::usual(HUM.name)));
    }
}

fn subtract_from(excerpt: &mut Excerpt) -> Result<bool> {
    let mut pieces = excerpt.samples.chunks_mut(excerpt.piece);
    pieces.try_fold(false, |any, piece| Ok(hum::subtract(piece)? | any))
}

fn learn_drift(evidence: &Evidence, noise: &mut Likelihood) -> Result<()> {
    // Counts have a model of their own.
    if noise.has("poisson_gaussian") && evidence.bounds.0 >= 0.0 {
        return Ok(());
    }
    let (mut floors, mut is_sound, mut is_white) = (Vec::new(), false, true);
    for mut excerpt in Excerpt::all(evidence) {
        let Some(whole) = excerpt.powers(true)? else {
            return Ok(());
        };
        if noise.has("hum") {
            subtract_from(&mut excerpt)?;
        }
        let bursts = excerpt.bursts(mean(&whole.means()))?;
        let Some(powers) = excerpt.powers(false)?.filter(|_| bursts != Bursts::Pulses) else {
            return Ok(());
        };
        let floor = floor(&powers);
        is_sound |= bursts == Bursts::Sounds;
        is_white &= is_flat(&powers, &floor);
        floors.push(floor);
    }
    if is_sound && !is_white {
        ["poisson_gaussian", "rounded"]
            .into_iter()
            .for_each(|name| noise.remove(name));
        insert_spectrum(&floors, evidence, noise);
        noise.insert(Arc::new(Followed::usual(DRIFTING.name)));
    }
    Ok(())
}

/// Learns a spectrum, unless the pauses of a sound have shown it already.
pub(super) fn learn_spectrum(evidence: &Evidence, noise: &mut Likelihood) {
    if noise.spectrum().is_some() {
        return;
    }
    spectrum::learn(evidence, noise);
    // Short patches have found that it is noise. Among steady tones, long frames measure it better.
    let between = |excerpt: Excerpt| {
        let powers = excerpt
            .powers(false)
            .ok()?
            .filter(|powers| powers.width > ENTRIES)?;
        (excerpt.bursts(mean(&powers.means())).ok()? == Bursts::None).then(|| steady_floor(&powers))
    };
    if noise
        .spectrum()
        .is_some_and(|spectrum| !spectrum.is_white())
        && noise.has("white")
        && noise.terms().count() == 2
    {
        let floors: Option<Vec<_>> = Excerpt::all(evidence).into_iter().map(between).collect();
        if let Some(floors) = floors.filter(|floors| !floors.is_empty()) {
            let mut refined = noise.clone();
            insert_spectrum(&floors, evidence, &mut refined);
            if refined.typical_std() < CROWDED * noise.typical_std() {
                *noise = refined;
            }
        }
    }
}

/// Sets the level and the spectrum from each source's power in each bin.
fn insert_spectrum(floors: &[Vec<f32>], evidence: &Evidence, noise: &mut Likelihood) {
    let table = |floor: &Vec<f32>| {
        let step = (floor.len() - 1) as f64 / (ENTRIES - 1) as f64;
        let coarse = smoothed(floor, step as usize / 2);
        (0..ENTRIES).map(move |entry| f64::from(coarse[(entry as f64 * step) as usize]))
    };
    let mixing = (evidence.count() > 1).then(|| evidence.mixing.clone());
    let spectrum = Correlated::of(
        floors.iter().flat_map(table).collect(),
        [1, 1, ENTRIES],
        mixing,
    );
    noise.insert(Arc::new(White {
        std: evidence.contrast * spectrum.gain(),
    }));
    noise.insert(Arc::new(spectrum.times(1.0 / spectrum.gain())));
}

fn is_flat(powers: &Table, floor: &[f32]) -> bool {
    let levels = Vec::from_iter(
        bands(floor.len())
            .into_iter()
            .map(|band| mean(&floor[band])),
    );
    let frames = &mut Vec::from_iter(powers.rows().map(between_tones));
    levels
        .iter()
        .all(|level| (level / mean(floor)).ln().abs() < FLAT.ln())
        && quantile(frames, 0.7) < FLAT * quantile(frames, 0.05)
}
