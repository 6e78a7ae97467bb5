//! Learns the spectrum of the noise, an octave at a time.
//!
//! Steady noise shows as a floor in some [octave](Octave). A camera's own smoothing makes its noise
//! uneven, so that has no floor. It shows in its shape instead: a scene's spectrum falls at a steady
//! rate, and a camera's noise is nearly flat until it drops away. Some [texture](texture) passes for
//! either, and has to be told by other signs.

use std::sync::Arc;

use super::correlated::interpolated;
use super::evidence::Evidence;
use super::octave::{BANDS, FLOOR, Octave, TYPICAL, ramp};
use super::patches::Patches;
use super::{Correlated, Likelihood, White, root_mean_square, texture, tones};
use crate::array::{Meaning, Planes, Shape, Stack, frequency, point, radius, size};

/// For each number of axes: a patch's side, the octaves below the first, and the table's side.
const GEOMETRY: [(usize, usize, usize); 4] = [(1, 0, 1), (64, 4, 257), (8, 2, 17), (4, 1, 9)];
/// The fall of the deviation from the middle band to the top one, from which a camera's noise is
/// suspected and at which it is sure.
const FALL: (f64, f64) = (3.0, 4.5);
/// The same for that fall over the square of the octave's below: in grey, and where colour bounds the harm.
const BEND: ((f64, f64), (f64, f64)) = ((1.9, 2.8), (0.7, 1.4));
/// A sensor's noise in brightness is at most this multiple of that in colour, an octave lower. A
/// camera that smooths colour raises that to the second.
const BRIGHTNESS: (f64, f64) = (1.6, 5.0);
/// A camera's noise has this multiple of the power that it has in the quieter patches.
const UNEVEN: f64 = 1.3;
/// A spectrum that is not seen goes on rising by this power of its last rise, as a low-pass one does.
const RISE: f64 = 0.5;
/// Texture raises the finest floor, and a coarser one, by this multiple of what it does in an
/// opponent colour, which has little.
const TEXTURED: [f64; 2] = [1.5, 3.0];
/// A steady random field that makes up more of the data's variance than this is the signal.
const MOST_SHARE: f64 = 0.6;
/// Sources whose deviations differ by less than this factor are taken to share one.
pub(super) const ALIKE: f64 = 1.5;
/// A patch that is all repeats was blanked out; JPEG leaves many that nearly are.
const BLANK: f32 = 0.9;

pub(super) fn learn(evidence: &Evidence, noise: &mut Likelihood) {
    let level = noise.level(evidence.brightness) / evidence.meaning.noise_divisor();
    if level == 0.0 {
        return;
    }
    let sources = evidence.count();
    let mut whites: Vec<f64> = evidence
        .levels
        .iter()
        .map(|own| own / root_mean_square(evidence.levels.iter().copied()))
        .collect();
    let mut are_alike = !noise.has("white")
        || noise.terms().count() > 1
        || !evidence.are_uneven(&evidence.levels, ALIKE);
    if are_alike {
        whites.fill(1.0);
    }
    // What JPEG rounds to zero leaves no trace in the data, and is an error all the same. That of
    // the brightness is common to the three colours.
    let jpeg = noise
        .terms()
        .find(|term| term.name() == "jpeg")
        .map_or(0.0, |term| (term.std(0.0) / level).powi(2));
    let mut hidden = vec![jpeg; sources];
    if jpeg > 0.0 && evidence.meaning == Meaning::Colour {
        (hidden[0], whites[0], are_alike) = (3.0 * jpeg, (1.0 + 2.0 * jpeg).sqrt(), false);
    }
    // Blurred texture is as even as noise, and falls as steeply. There the kernel shows what is noise.
    let (octaves, beliefs) = if evidence.blurred.is_none() {
        octaves(evidence, noise, &whites)
    } else {
        (vec![Vec::new(); sources], vec![1.0; sources])
    };
    let side = GEOMETRY[evidence.rank()].2;
    let shape = evidence.blocks[0]
        .shape
        .map(|len| if len > 1 { side } else { 1 });
    let is_noise = |tables: &Vec<Vec<f64>>| {
        let between = |(source, table): (usize, &Vec<f64>)| {
            tones::lies_between(
                evidence,
                source,
                (table, level * evidence.meaning.noise_divisor()),
            )
        };
        (evidence.meaning == Meaning::Colour || !is_random_field(evidence.rank(), &octaves))
            && (evidence.rank() > 1 || tables.iter().enumerate().all(between))
    };
    let tables = tables(evidence, &octaves, (&whites, &beliefs), shape)
        .filter(is_noise)
        .map(|tables| {
            let scaled = tables
                .iter()
                .zip(&hidden)
                .flat_map(|(table, hidden)| table.iter().map(move |power| power.max(*hidden)));
            Correlated::of(
                scaled.collect(),
                shape,
                (sources > 1).then(|| evidence.mixing.clone()),
            )
        });
    let variation = root_mean_square(
        evidence
            .sorted
            .iter()
            .map(|value| value - evidence.sorted[evidence.sorted.len() / 2]),
    );
    // Colours that vary independently are noise even on a blank wall.
    let stands_out = |term: &Correlated| {
        evidence.meaning == Meaning::Colour
            || (level * term.gain() / variation).powi(2) < MOST_SHARE
    };
    let term = tables.filter(stands_out).or_else(|| {
        let powers = whites.iter().map(|white| white * white).collect();
        (!are_alike || evidence.shares_noise)
            .then(|| Correlated::of(powers, [1; 3], Some(evidence.mixing.clone())))
    });
    match term {
        Some(term) if noise.has("white") && noise.terms().count() == 1 => {
            noise.insert(Arc::new(White {
                std: noise.level(0.0) * term.gain(),
            }));
            noise.insert(Arc::new(term.times(1.0 / term.gain())));
        }
        Some(term) => noise.insert(Arc::new(term)),
        None => {}
    }
}

/// Whether the data is a random walk or a random field, which has a floor as noise does.
fn is_random_field(rank: usize, octaves: &[Vec<Octave>]) -> bool {
    // Its floor does not level off.
    let goes_on = |own: &Vec<Octave>| matches!(&own[..], [.., finer, coarsest] if coarsest.goes_on_from(finer));
    // Nor may that of a busy scene, but a scene stands out from the noise in the finest octave too.
    let is_noisy_scene = |finest: &Octave| {
        rank > 1 && finest.colour(finest, TEXTURED[0]) == 1.0 && !finest.is_mostly_steady
    };
    // Where nothing stands out at any scale, nothing says which scales are the signal.
    let is_steady = rank > 1 && octaves.iter().flatten().all(|octave| octave.is_steady);
    is_steady
        || octaves
            .iter()
            .any(|own| goes_on(own) && !is_noisy_scene(&own[0]))
}

/// Each source's octaves, from the finest, for as long as there are patches enough; and from 0 to 1,
/// how far each source's floor looks like noise rather than texture.
fn octaves(
    evidence: &Evidence,
    noise: &Likelihood,
    whites: &[f64],
) -> (Vec<Vec<Octave>>, Vec<f64>) {
    let (sources, mut beliefs) = (whites.len(), vec![1.0; whites.len()]);
    let (side, depth, _) = GEOMETRY[evidence.rank()];
    let side = evidence.blocks[0]
        .shape
        .map(|len| if len > 1 { side } else { 1 });
    let (mut octaves, mut halved) = (
        Vec::from_iter(whites.iter().map(|_| Vec::new())),
        Vec::new(),
    );
    for scale in 0..=depth {
        let coarser = (scale > 0).then(|| {
            halved = if scale == 1 {
                &evidence.blocks
            } else {
                &halved
            }
            .iter()
            .map(halve)
            .collect();
            Patches::cut(&halved, side, evidence.contrast, None)
        });
        let patches = coarser.as_ref().unwrap_or(&evidence.patches);
        let chosen = patches.usable(BLANK, size(side) * sources / 4);
        if chosen.is_empty() || patches.side != side {
            break;
        }
        // A mean of 2ⁿ samples has that much less variance.
        let unit = evidence.contrast
            * evidence.meaning.noise_divisor()
            * 2f64.powf((scale * evidence.rank()) as f64 / 2.0);
        let factor = |&index: &usize| {
            let means = patches.means.iter().map(|means| noise.level(means[index]));
            unit / root_mean_square(means)
        };
        let factors: Vec<f64> = chosen.iter().map(factor).collect();
        for (source, octaves) in octaves.iter_mut().enumerate() {
            let (mixed, len) = (patches.mixed(evidence.mixing.unmixing(source)), size(side));
            let standardised = chosen.iter().zip(&factors).flat_map(|(index, factor)| {
                let factor = factor.min(1e12) as f32;
                mixed[index * len..][..len].iter().map(move |c| c * factor)
            });
            octaves.extend(Octave::of(patches, &chosen, &Vec::from_iter(standardised)));
        }
        if octaves[0].len() <= scale {
            break;
        }
        if evidence.rank() > 1 && scale == 1 {
            // Most data shows within two octaves that there is nothing to look for.
            if tables(evidence, &octaves, (whites, &beliefs), [1; 3]).is_none() {
                break;
            }
            beliefs = texture::beliefs(evidence, noise, &octaves, patches);
        }
    }
    (octaves, beliefs)
}

/// Each source's table, unless all are white. `whites` are their deviations if they are.
fn tables(
    evidence: &Evidence,
    octaves: &[Vec<Octave>],
    (whites, beliefs): (&[f64], &[f64]),
    shape: Shape,
) -> Option<Vec<Vec<f64>>> {
    let sources = octaves.len();
    let floor = |(source, own): (usize, &Vec<Octave>)| {
        // Rumble lies under hiss. But over more than two octaves, a picture's texture is as even as noise.
        let seen = own
            .iter()
            .take(if evidence.rank() == 1 { own.len() } else { 2 });
        let is_opponent = source > 0 && evidence.meaning == Meaning::Colour;
        let margin = |scale: usize| {
            if is_opponent {
                1.0
            } else {
                TEXTURED[scale.min(1)]
            }
        };
        seen.enumerate()
            .map(|(scale, octave)| {
                let trust = octave.colour(&own[0], margin(scale));
                // Means make any grain even. Noise that fills the finest octave too has a floor there.
                match evidence.rank() > 1 && !octave.rises_steeply_from(&own[0], FLOOR) {
                    true => trust.min(own[0].trust),
                    false => trust,
                }
            })
            .fold(0.0, f64::max)
    };
    let floors: Vec<f64> = octaves.iter().enumerate().map(floor).collect();
    let shaped = (evidence.rank() > 1 && octaves[0].len() > 1)
        .then(|| by_shape(evidence.meaning, octaves, &floors, whites[sources - 1]));
    let side = shape.map(|side| {
        if side > 1 {
            GEOMETRY[evidence.rank()].0
        } else {
            1
        }
    });
    let table = |source: usize| {
        let shaped = shaped.map(|(which, trusts)| (which, trusts[source.min(1)]));
        let found = [Some((FLOOR, floors[source])), shaped]
            .into_iter()
            .flatten()
            .map(|(which, trust)| (which, trust * beliefs[source]))
            .filter(|(_, trust)| *trust > 0.0);
        let each = found.map(|found| {
            table(
                &octaves[source],
                found,
                whites[source].powi(2),
                (side, shape),
            )
        });
        each.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect())
    };
    let tables: Vec<_> = (0..octaves.len()).map(table).collect();
    let is_coloured = tables.iter().any(Option::is_some);
    is_coloured.then(|| {
        tables
            .into_iter()
            .zip(whites)
            .map(|(table, white)| table.unwrap_or_else(|| vec![white * white; size(shape)]))
            .collect()
    })
}

/// Which level the spectrum's shape calls for, and how far to trust it: in the first source, and the rest.
fn by_shape(
    meaning: Meaning,
    octaves: &[Vec<Octave>],
    floors: &[f64],
    white: f64,
) -> (usize, [f64; 2]) {
    let [finest, coarser] = [0, 1].map(|scale| octaves[0][scale].levels[FLOOR]);
    let (fall, rise) = (
        (finest[0] / finest[2]).sqrt(),
        (coarser[0] / finest[0]).sqrt(),
    );
    // A floor in every source is all there is to find.
    if meaning != Meaning::Colour || floors.iter().all(|&floor| floor == 1.0) {
        return (
            FLOOR,
            [ramp(fall, FALL) * ramp(fall / (rise * rise), BEND.0); 2],
        );
    }
    let by_shape = ramp(fall, FALL) * ramp(fall / (rise * rise), BEND.1);
    let by_colour = floors[1].min(floors[2]);
    let colour = root_mean_square(
        octaves[1..]
            .iter()
            .map(|own| own[1].levels[TYPICAL][0].sqrt()),
    )
    .max(white);
    let most = |factor: f64| (factor * colour / octaves[0][0].levels[TYPICAL][0].sqrt()).min(1.0);
    (
        TYPICAL,
        [
            (by_shape * most(BRIGHTNESS.1)).max(by_colour * most(BRIGHTNESS.0)),
            by_shape.max(by_colour),
        ],
    )
}

/// The finest octave's powers, continued downward by the levels of the coarser ones.
fn table(
    octaves: &[Octave],
    (which, trust): (usize, f64),
    white: f64,
    (side, shape): (Shape, Shape),
) -> Vec<f64> {
    // Doubt draws a power toward that of the white noise.
    let doubted = |power: f64| {
        power
            .min(white)
            .max(trust * trust * power * if which == TYPICAL { UNEVEN } else { 1.0 })
            .max(1e-30)
    };
    let mut levels = vec![doubted(octaves[0].levels[which][0])];
    let mut rise = (levels[0] / doubted(octaves[0].levels[which][1])).clamp(1.0, 16.0);
    for octave in &octaves[1..] {
        let (last, seen) = (levels[levels.len() - 1], doubted(octave.levels[which][0]));
        let likely = seen.min(last * rise.powf(RISE));
        let seen = if size(side) == side[2] || levels.len() == 1 {
            seen
        } else {
            seen.min(last * rise)
        };
        levels.push(likely + octave.trust.powi(2) * (seen - likely));
        rise = (levels[levels.len() - 1] / last).clamp(1.0, 16.0);
    }
    let by_octave = |radius: f64| {
        let octave = ((BANDS[0] * BANDS[1]).sqrt() / radius)
            .log2()
            .clamp(0.0, levels.len() as f64);
        interpolated(&levels, [1, 1, levels.len()], [0.0, 0.0, octave])
    };
    let finest = (0..size(side)).map(|k| match radius(frequency(side, k)) {
        radius if radius < BANDS[0] => by_octave(radius),
        _ => doubted(octaves[0].power(which, k)),
    });
    let finest: Vec<f64> = finest.collect();
    let entry = |frequency: [f64; 3]| match radius(frequency) {
        radius if radius < BANDS[0] => by_octave(radius),
        _ => interpolated(
            &finest,
            side,
            [0, 1, 2].map(|axis| frequency[axis] * side[axis] as f64),
        ),
    };
    (0..size(shape))
        .map(|at| {
            entry(
                [0, 1, 2]
                    .map(|axis| point(shape, at)[axis] as f64 / (shape[axis] - 1).max(1) as f64),
            )
        })
        .collect()
}

/// The means of pairs of samples, along each axis that has a pair.
fn halve(block: &Stack<f64>) -> Stack<f64> {
    let ([_, height, width], steps) = (block.shape, block.shape.map(|side| side.min(2)));
    let mut half = Stack::zeros(
        std::array::from_fn(|axis| block.shape[axis] / steps[axis]),
        block.count(),
    );
    let (shape, share) = (half.shape, 1.0 / size(steps) as f64);
    for (sums, plane) in half.planes_mut().zip(block.planes()) {
        for (line, sums) in sums.chunks_exact_mut(shape[2]).enumerate() {
            for corner in 0..size(steps) {
                let [z, y, x] = point(steps, corner);
                let start =
                    ((line / shape[1] * steps[0] + z) * height + line % shape[1] * steps[1] + y)
                        * width
                        + x;
                (sums.iter_mut().zip(plane[start..].iter().step_by(steps[2])))
                    .for_each(|(sum, value)| *sum += share * value);
            }
        }
    }
    half
}
